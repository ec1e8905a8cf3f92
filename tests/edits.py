"""What people do to pictures, as functions from one RGB PIL image to another, and pictures that mislead."""

import io

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps


def resized(image, factor, method=Image.Resampling.LANCZOS):
    return image.resize((round(image.width * factor), round(image.height * factor)), method)


def recompressed(image, quality, format="JPEG"):
    file = io.BytesIO()
    image.save(file, format, quality=quality)
    return Image.open(file).convert("RGB")


def part(image, left, top, right, bottom):
    """The edges are shares of the width and the height."""
    return image.crop(tuple(int(edge) for edge in np.multiply((left, top, right, bottom), image.size * 2)))


def written_on(image, text, at=(0.08, 0.06), size=0.08, **ink):
    layer = Image.new("RGBA", image.size, (255, 255, 255, 0))
    ImageDraw.Draw(layer).text(
        np.multiply(at, image.size).tolist(), text, font_size=size * image.width, **ink
    )
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def with_bar(image, text="Wish you were here"):
    marked = image.copy()
    marked.paste("white", (0, int(0.75 * image.height), *image.size))
    return written_on(marked, text, at=(0.03, 0.78), size=0.07, fill="black")


def on_web_page(image):
    page = Image.new("RGB", (int(1.5 * image.width), 2 * image.height), "#f1f1f5")
    page.paste("#203a70", (0, 0, page.width, image.height // 7))
    page.paste(image, (image.width // 4, image.height // 3))
    return written_on(page, "Posted yesterday\nReply   Forward", at=(0.03, 0.76), size=0.04, fill="black")


def on_dark_phone(image):
    shown = resized(image, 1.35)
    screen = Image.new("RGB", (shown.width, shown.height + 500))
    screen.paste(shown, (0, 140))
    screen = written_on(screen, "10:15\n\nHoliday album", at=(0.04, 0.01), size=0.04, fill="white")
    return written_on(screen, "48 likes\nView all comments", at=(0.04, 0.85), size=0.04, fill="white")


def vignetted(image):
    y, x = np.mgrid[-1 : 1 : image.height * 1j, -1 : 1 : image.width * 1j]
    return Image.fromarray((np.asarray(image) * (1 - 0.4 * (x * x + y * y))[..., None]).astype(np.uint8))


def with_slanted_watermark(image):
    ink = written_on(Image.new("RGB", image.size), "PREVIEW COPY", (0.1, 0.42), 0.11, fill="#909090")
    return Image.composite(Image.new("RGB", image.size, "white"), image, ink.convert("L").rotate(28))


def with_logo(image):
    marked, radius = image.copy(), min(image.size) // 10
    centre = image.width - 1.4 * radius, image.height - 1.4 * radius
    ImageDraw.Draw(marked).regular_polygon((centre, radius), 5, fill="orange", outline="navy", width=3)
    return marked


def cut_out(image, margin, rounding):
    """RGBA, transparent outside a rounded rectangle. Both measures are shares of the picture's sides."""
    alpha = Image.new("L", image.size)
    box = np.multiply((margin, margin, 1 - margin, 1 - margin), image.size * 2).tolist()
    ImageDraw.Draw(alpha).rounded_rectangle(box, rounding * min(image.size), 255)
    return Image.merge("RGBA", (*image.split(), alpha))


def flattened(image, ground):
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image).convert("RGB")


def dotted(image, side=5, color=(250, 0, 250)):
    marked = image.copy()
    marked.paste(color, (101, 83, 101 + side, 83 + side))
    return marked


# The kind that each should be found to be, and the edit.
COMMON = {
    "through jpeg 15": ("edited", lambda image: recompressed(image, 15)),
    "half size": ("copy", lambda image: resized(image, 0.5)),
    "quarter turn": ("edited", lambda image: image.transpose(Image.Transpose.ROTATE_90)),
    "mirror": ("edited", ImageOps.mirror),
    "grey": ("edited", lambda image: image.convert("L").convert("RGB")),
    "brighter": ("edited", lambda image: ImageEnhance.Brightness(image).enhance(1.5)),
    "crop to 50%": ("edited", lambda image: part(image, 0.1, 0.15, 0.807, 0.857)),
    "crop to 25%": ("edited", lambda image: part(image, 0.2, 0.25, 0.7, 0.75)),
    "turn by 17": ("edited", lambda image: image.rotate(17, Image.Resampling.BICUBIC)),
    "caption bar": ("edited", with_bar),
    "web page": ("edited", on_web_page),
}
RARER = {
    "through webp": ("edited", lambda image: recompressed(image, 50, "WEBP")),
    "thumbnail": ("copy", lambda image: resized(image, 96 / max(image.size))),
    "enlarged": ("copy", lambda image: resized(image, 1.6, Image.Resampling.BICUBIC)),
    "squashed": ("copy", lambda image: image.resize((224, 224))),
    "darker": ("edited", lambda image: ImageEnhance.Brightness(image).enhance(0.6)),
    "more contrast": ("edited", lambda image: ImageEnhance.Contrast(image).enhance(1.5)),
    "sepia": ("edited", lambda image: ImageOps.colorize(image.convert("L"), "#241404", "#fff2d8")),
    "blurred": ("edited", lambda image: image.filter(ImageFilter.GaussianBlur(1.2))),
    "straightened": (
        "edited",
        lambda image: part(image.rotate(4, Image.Resampling.BICUBIC), 0.1, 0.1, 0.9, 0.9),
    ),
    "small mirrored crop": (
        "edited",
        lambda image: resized(ImageOps.mirror(part(image, 0.3, 0.2, 1, 0.9)), 0.7),
    ),
    "border": ("edited", lambda image: ImageOps.expand(image, 30, "white")),
    "lettering": (
        "edited",
        lambda image: written_on(image, "WHAT A VIEW", fill="white", stroke_width=2, stroke_fill="black"),
    ),
    "watermark": (
        "edited",
        lambda image: written_on(image, "do not reproduce", (0.2, 0.45), fill="#ffffff90"),
    ),
    "phone screenshot": ("edited", on_dark_phone),
    "vignette": ("edited", vignetted),
    "3% crop resized back": (
        "edited",
        lambda image: part(image, 0.015, 0.015, 0.985, 0.985).resize(image.size),
    ),
    "squashed crop": ("edited", lambda image: part(image, 0.1, 0.05, 0.7, 0.95).resize((224, 224))),
    "slanted watermark": ("edited", with_slanted_watermark),
    "corner logo": ("edited", with_logo),
    "rounded corners": ("edited", lambda image: flattened(cut_out(image, 0, 0.15), "white")),
    "cut-out on black": ("edited", lambda image: flattened(cut_out(image, 0.15, 0.3), "black")),
}


def exposure(image, seed, shift=(0, 0), noise=2.0):
    """Another press of the shutter: fresh sensor noise, and perhaps a shaking hand."""
    moved = image.rotate(0, Image.Resampling.BICUBIC, translate=shift, fillcolor="gray")
    pixels = np.asarray(moved)[4:-4, 4:-4]
    grain = np.random.default_rng(seed).normal(0, noise, (*pixels.shape[:2], 1))
    return Image.fromarray(np.clip(pixels + grain, 0, 255).astype(np.uint8))


def with_something_moved(image, share=0.07):
    """A round patch in the middle slides sideways, as a head does between two shots."""
    radius = share * min(image.size)
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).circle((image.width / 2, image.height / 2), radius, 255)
    return Image.composite(image.rotate(0, translate=(radius // 3, 0)), image, mask.filter(ImageFilter.BLUR))


def with_parallax(image):
    """Upright strips slide by different amounts, as things at different depths do."""
    y, x = np.indices(image.size[::-1], np.float32)
    return Image.fromarray(
        cv2.remap(np.asarray(image), x + 0.8 * np.sin(x / 20 + y / 45), y, cv2.INTER_CUBIC)
    )


def invoice(total="1,380.00", name="", lines=18):
    words = ["order", "number", "date", "amount", "due", "payment", "customer", "address", "item", "tax"]
    page = Image.new("RGB", (850, 1100), "white")
    draw = ImageDraw.Draw(page)
    draw.ellipse((60, 40, 140, 120), "navy")
    draw.text((160, 50), "INVOICE", "black", font_size=50)
    for line in range(lines):
        text = " ".join(np.random.default_rng(line).choice(words, 12))
        draw.text((60, 180 + 30 * line), text, "black", font_size=16)
    draw.text((60, 950), f"Total: {total}\n\nSigned: {name}", "black", font_size=16)
    return page


def chat(messages, clock="10:15", wallpaper=None):
    screen = wallpaper.resize((450, 800)) if wallpaper else Image.new("RGB", (450, 800), "#e8e2da")
    screen.paste("#0a5a50", (0, 0, 450, 90))
    draw = ImageDraw.Draw(screen)
    draw.text((20, 10), f"{clock}\n      Neighbours", "white", font_size=22)
    for number in range(messages):
        left, top = 20 + number % 2 * 100, 110 + 80 * number
        draw.rounded_rectangle((left, top, left + 310, top + 60), 10, "white")
        draw.text((left + 12, top + 15), f"Parcel {number * 7919} has arrived", "black", font_size=20)
    return screen
