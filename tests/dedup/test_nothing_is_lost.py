"""Whatever made a folder, deleting all that is listed loses no picture, tag or sidecar."""

import io
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageEnhance, ImageOps

import edits
import pictures
from knnrs import Collection

SCENE = edits.exposure(Image.fromarray(pictures.photo("astronaut")).resize((208, 168)), 0)
EDITS = {
    "dot": lambda image: Image.composite(
        Image.new("RGB", image.size, (0, 255, 0)), image, edits.cut_out(image, 0.47, 0).getchannel("A")
    ),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "crop": lambda image: edits.part(image, 0.05, 0, 1, 1),
    "flip": ImageOps.flip,
    "sepia": edits.RARER["sepia"][1],
}
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="{}"/></rdf:RDF></x:xmpmeta>'
)


def saved(image, format="JPEG", quality=92, *, gps=None, artist=None, stars=None, trailer=None, sidecar=None):
    exif = Image.Exif()
    if gps:
        exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (gps, 0, 0)})
    if artist:
        exif[ExifTags.Base.Artist] = f"Studio {artist}"
    tags = {"exif": exif.tobytes()} if gps or artist else {}
    if stars:
        tags["xmp"] = XMP.format(stars).encode()
    return pictures.encode(image, format, quality=quality, **tags) + b"clip" * 9 * (trailer or 0)


def opened(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


class Version(NamedTuple):
    """A file, the edits that led to it, and what it carries."""

    data: bytes
    edits: tuple[str, ...]
    tags: dict[str, int]


steps = st.tuples(
    st.integers(0, 9),
    st.sampled_from([None, None, None, *EDITS]),
    st.sampled_from([1, 1, 0.8, 0.6]),
    st.sampled_from([("JPEG", 60), ("JPEG", 92), ("JPEG", 98), ("PNG", None), ("WEBP", 85), None]),
    st.none()
    | st.dictionaries(
        st.sampled_from(["gps", "artist", "stars", "trailer", "sidecar"]), st.integers(1, 2), max_size=2
    ),
)


def make_versions(steps):
    versions = [Version(saved(SCENE), (), {})]
    for parent, edit, factor, format, tags in steps:
        parent = versions[parent % len(versions)]
        tags = parent.tags if tags is None else tags
        if format is None:  # A plain copy of the file, which may get another sidecar.
            own = {name: value for name, value in parent.tags.items() if name != "sidecar"}
            versions.append(
                parent._replace(tags=own | {name: tags[name] for name in tags.keys() & {"sidecar"}})
            )
            continue
        if format[0] == "PNG":  # Pillow writes no XMP there.
            tags = {name: value for name, value in tags.items() if name != "stars"}
        image, history = opened(parent.data), parent.edits
        if edit and edit not in history:
            image, history = EDITS[edit](image), (*history, edit)
        versions.append(Version(saved(edits.resized(image, factor), *format, **tags), history, tags))
    return versions


@settings(max_examples=50)
@given(st.lists(steps, min_size=2, max_size=7), st.randoms(use_true_random=False))
def test_every_listed_file_is_held_by_one_that_stays(steps, random):
    with tempfile.TemporaryDirectory() as folder:
        versions = {
            Path(folder, f"{number}.jpg").resolve(): each for number, each in enumerate(make_versions(steps))
        }
        for path, version in versions.items():
            path.write_bytes(version.data)
            os.utime(path, (random.randint(10**9, 2 * 10**9),) * 2)
            if "sidecar" in version.tags:
                path.with_suffix(".xmp").write_text(XMP.format(version.tags["sidecar"]))
        groups = Collection.open(folder, store=Path(folder, ".stores"), features=["sift"]).duplicates()

    listed = {member.path: group.keeper for group in groups for member in group.members}
    event(f"{len(listed)} listed")
    assert listed.keys().isdisjoint(listed.values())
    for path, keeper in listed.items():
        gone, kept = versions[path], versions[keeper]
        assert sorted(gone.edits) == sorted(kept.edits)
        assert gone.tags.items() <= kept.tags.items()
        # By a naive measure: the keeper has as many pixels, and is as near as the coarsest format leaves it.
        gone, kept = opened(gone.data), opened(kept.data)
        assert kept.width >= gone.width
        assert pictures.psnr(kept.resize(gone.size, Image.Resampling.LANCZOS), gone) > 25
    # The first file made all the others, so only one with the very same pixels can replace it.
    if first := listed.get(next(iter(versions))):
        assert opened(versions[first].data) == opened(saved(SCENE))


PLAIN, SEEN = saved(SCENE), opened(saved(SCENE))
HALF = edits.resized(SEEN, 0.5)
GAIN_MAP = pictures.encode(SCENE, "MPO", quality=92, save_all=True, append_images=[HALF.convert("L")])
# The files of a folder, and what each listed file would lose.
FOLDERS = {
    "GPS and stars": ({"a.jpg": PLAIN, "b.jpg": saved(SCENE, gps=1, stars=5)}, {"a.jpg": ""}),
    "a trailer": ({"a.jpg": PLAIN, "b.jpg": saved(SCENE, trailer=1)}, {"a.jpg": ""}),
    "a gain map": ({"a.jpg": PLAIN, "b.jpg": GAIN_MAP}, {"a.jpg": ""}),
    "each has more": ({"a.jpg": saved(SCENE, stars=2), "b.jpg": saved(SCENE, gps=1)}, {"a.jpg": "2 stars"}),
    "tags on the small one": (
        {"a.jpg": PLAIN, "b.jpg": saved(HALF, gps=1, stars=5)},
        {"b.jpg": "GPS, 5 stars"},
    ),
    "a sidecar": ({"x/a.jpg": PLAIN, "y/a.jpg": PLAIN, "y/a.xmp": b"edits"}, {"x/a.jpg": ""}),
    "a sidecar on the small one": (
        {"a.jpg": PLAIN, "b.jpg": saved(HALF), "b.mov": b"clip"},
        {"b.jpg": "a Live Photo's clip"},
    ),
    "an opaque RGBA export": ({"a.png": saved(SEEN.convert("RGBA"), "PNG"), "b.jpg": PLAIN}, {"a.png": ""}),
    "a waste basket": ({"$recycle.bin/a.jpg": PLAIN, "b.jpg": PLAIN}, {}),
    "a program's library": (
        {"Mine.photoslibrary/a.jpg": PLAIN, "b.jpg": PLAIN, "c.lrdata/d.jpg": saved(HALF)},
        {},
    ),
}


@pytest.mark.parametrize("step", [100, -100])
@pytest.mark.parametrize("name", FOLDERS)
def test_the_file_that_holds_more_stays_whatever_its_age(tmp_path, name, step):
    files, expected = FOLDERS[name]
    for number, (path, data) in enumerate(files.items()):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(data)
        os.utime(tmp_path / path, (10**9 + step * number,) * 2)
    rows = Collection.open(tmp_path).duplicates(removable_only=False).records()
    assert {Path(row["path"]).relative_to(tmp_path).as_posix(): row["loses"] for row in rows} == expected


def test_a_file_managers_tags_count_and_a_browsers_note_does_not(tmp_path):
    for name, data in {"a.jpg": PLAIN, "b.jpg": saved(HALF), "c.jpg": saved(HALF, quality=70)}.items():
        (tmp_path / name).write_bytes(data)
    try:
        os.setxattr(tmp_path / "b.jpg", "user.xdg.tags", b"favourite")
        os.setxattr(tmp_path / "c.jpg", "user.xdg.origin.url", b"https://example.org/c.jpg")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    rows = Collection.open(tmp_path).duplicates(removable_only=False).records()
    assert [(Path(row["path"]).name, row["loses"]) for row in rows] == [
        ("c.jpg", ""),
        ("b.jpg", "a file manager's tags"),
    ]


def test_a_damaged_file_is_reported_and_is_neither_keeper_nor_removable(tmp_path, caplog):
    (tmp_path / "cut.jpg").write_bytes(PLAIN[: len(PLAIN) * 9 // 10] + b"\xff\xd9")
    shutil.copy(tmp_path / "cut.jpg", tmp_path / "cut again.jpg")
    pictures.save(tmp_path / "small.jpg", edits.resized(Image.open(tmp_path / "cut.jpg"), 0.5))
    assert Collection.open(tmp_path).duplicates() == []
    assert "cut.jpg is cut off" in caplog.text
    (tmp_path / "intact.jpg").write_bytes(PLAIN)
    [group] = Collection.open(tmp_path).duplicates(removable_only=False)
    assert group.keeper.name == "intact.jpg"
    assert [each.path.name for each in group.members if "cut off" in each.loses] == [
        "cut again.jpg",
        "cut.jpg",
    ]
    assert not any(each.removable for each in group.members)
