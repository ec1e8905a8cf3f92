"""Makes a small picture library from the public-domain and CC0 photos inside scikit-image.

python examples/demo_pictures.py FOLDER

photos/             twelve photos, and two more views of four of them
backup/             copies and edits of some of the photos, and two pictures of its own
query.jpg           a turned and darkened part of one photo
labelled/<class>/   six patches of each of four materials
unlabelled/         three more of each, from the other half of its photo
dataset/<class>/    nine tiles of each material, with faults for an audit to find
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from skimage import data

PHOTOS = {
    "astronaut": data.astronaut,
    "cat": data.chelsea,
    "coffee": data.coffee,
    "rocket": data.rocket,
    "photographer": data.camera,
    "coins": data.coins,
    "galaxies": data.hubble_deep_field,
    "retina": data.retina,
    "tissue": data.immunohistochemistry,
    "wall": data.brick,
    "lawn": data.grass,
    "clock": data.clock,
}
MATERIALS = {"brick": data.brick, "grass": data.grass, "gravel": data.gravel, "stars": data.hubble_deep_field}


def make_pictures(folder: Path) -> None:
    photos = {name: Image.fromarray(load()).convert("RGB") for name, load in PHOTOS.items()}
    for name, photo in photos.items():
        save(folder / "photos" / f"{name}.jpg", photo)
    for name in ["astronaut", "cat", "coffee", "rocket"]:
        save(folder / "photos" / f"{name}-from-left.jpg", from_the_side(photos[name], left=True))
        save(folder / "photos" / f"{name}-from-right.jpg", from_the_side(photos[name], left=False))

    backup = folder / "backup"
    save(backup / "astronaut-small.jpg", ImageOps.scale(photos["astronaut"], 0.5), quality=60)
    save(backup / "cat-mirrored.jpg", ImageOps.mirror(photos["cat"]), quality=80)
    save(backup / "coffee-cropped.jpg", part(photos["coffee"], 0.25, 0.05, 0.8, 0.75))
    save(backup / "coins-brighter.jpg", ImageEnhance.Brightness(photos["coins"]).enhance(1.3))
    save(backup / "photographer-screenshot.png", in_a_window(photos["photographer"]))
    save(backup / "tissue-turned.jpg", photos["tissue"].rotate(90), quality=80)
    save(backup / "handwriting.jpg", Image.fromarray(data.text()))
    save(backup / "cell.jpg", Image.fromarray(data.cell()))
    shutil.copyfile(folder / "photos" / "rocket.jpg", backup / "IMG_0042.jpg")

    turned = part(photos["coffee"].rotate(12, Image.Resampling.BICUBIC), 0.12, 0.12, 0.88, 0.88)
    save(folder / "query.jpg", ImageEnhance.Brightness(turned).enhance(0.8))

    rng = np.random.default_rng(0)
    for name, load in MATERIALS.items():
        upper, lower = np.array_split(load(), 2)
        for number in range(1, 7):
            save(folder / "labelled" / name / f"{number}.jpg", patch(upper, rng))
        for number in range(1, 4):
            save(folder / "unlabelled" / f"{name}-{number}.jpg", patch(lower, rng))
    make_dataset(folder / "dataset")


def make_dataset(folder: Path, side: int = 160) -> None:
    for name, load in MATERIALS.items():
        photo = Image.fromarray(load())
        for number in range(9):
            top, left = (side * place for place in divmod(number, 3))
            save(folder / name / f"{name}-{number + 1}.jpg", photo.crop((left, top, left + side, top + side)))
    (folder / "brick" / "brick-5.jpg").rename(folder / "gravel" / "gravel-10.jpg")
    shutil.copyfile(folder / "grass" / "grass-2.jpg", folder / "stars" / "stars-10.jpg")
    save(
        folder / "gravel" / "gravel-11.jpg",
        ImageOps.scale(Image.open(folder / "gravel" / "gravel-1.jpg"), 0.75),
    )
    shaken = folder / "grass" / "grass-7.jpg"
    save(shaken, Image.open(shaken).filter(ImageFilter.GaussianBlur(4)))
    save(folder / "brick" / "brick-10.jpg", Image.new("L", (side, side), 200))
    (folder / "stars" / "stars-11.jpg").write_bytes(b"")


def save(path: Path, image: Image.Image, quality: int = 92) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=quality)


def part(image: Image.Image, left: float, top: float, right: float, bottom: float) -> Image.Image:
    return image.crop((left * image.width, top * image.height, right * image.width, bottom * image.height))


def from_the_side(image: Image.Image, *, left: bool) -> Image.Image:
    """Most of the picture, in perspective."""
    corners = np.array([(0.02, 0.15), (0.02, 0.85), (0.8, 0.98), (0.8, 0.02)])
    if not left:
        corners = (corners * (-1, 1) + (1, 0))[::-1]
    quad = (corners * image.size).ravel().tolist()
    return image.transform(image.size, Image.Transform.QUAD, quad, Image.Resampling.BICUBIC)


def in_a_window(image: Image.Image) -> Image.Image:
    screen = Image.new("RGB", (800, 560), "#e8eaed")
    pen = ImageDraw.Draw(screen)
    pen.rectangle((0, 0, 800, 44), "#30343b")
    pen.text((16, 12), "Picture viewer", "white", font_size=18)
    screen.paste(ImageOps.contain(image, (600, 440)), (180, 80))
    return screen


def patch(pixels: np.ndarray, rng: np.random.Generator, side: int = 160) -> Image.Image:
    top, left = rng.integers(np.array(pixels.shape[:2]) - side)
    return Image.fromarray(pixels[top : top + side, left : left + side])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    make_pictures(parser.parse_args().folder)
