import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import edits
import pictures
from knnrs import Collection


@pytest.fixture(scope="module")
def photo():
    return edits.recompressed(edits.resized(Image.fromarray(pictures.photo("coffee")), 0.7), 92)


def grouped(*folders, **options):
    groups = Collection.open(folders).duplicates(**options)
    return {group.keeper.stem: {member.path.stem for member in group.members} for group in groups}


def save_all(folder, **images):
    """Later ones get older times, so that age never picks the first."""
    for age, (name, image) in enumerate(images.items()):
        os.utime(pictures.save(folder / f"{name}.jpg", image), (2e9 - age, 2e9 - age))


def test_the_original_is_kept_among_all_its_edits(tmp_path, photo):
    lossy = {name: edit(photo) for name, (_, edit) in (edits.COMMON | edits.RARER).items()}
    # Once all are saved at one JPEG quality, only age tells these from the original.
    del lossy["mirror"], lossy["quarter turn"]
    save_all(
        tmp_path, original=photo, **lossy, other=pictures.scene(1), shot=pictures.view(np.asarray(photo), 1)
    )
    [group] = Collection.open(tmp_path).duplicates()
    assert group.keeper.stem == "original"
    assert group.reason.startswith("shows the whole picture")
    kinds = {member.path.stem: member.kind for member in group.members}
    assert kinds == {name: (edits.COMMON | edits.RARER)[name][0] for name in lossy}
    assert [row["path"] for row in group.records()] == [str(member.path) for member in group.members]


@pytest.mark.parametrize(
    ("name", "options"),
    [("jpg", {"quality": 98}), ("jpg", {"quality": 40}), ("png", {}), ("webp", {"quality": 60}), ("gif", {})],
)
def test_a_jpeg_beats_what_was_made_from_it_whatever_the_size(tmp_path, name, options):
    original = pictures.save(tmp_path / "original.jpg", pictures.photo("chelsea"), quality=80)
    os.utime(pictures.save(tmp_path / f"later.{name}", Image.open(original), **options), (0, 0))
    assert grouped(tmp_path) == {"original": {"later"}}


@pytest.mark.parametrize(("suffix", "quality"), [("jpg", 75), ("jpg", 100), ("webp", 98)])
def test_a_lossless_original_beats_its_lossy_copy(tmp_path, suffix, quality):
    pictures.save(tmp_path / "original.png", pictures.photo("chelsea"))
    os.utime(pictures.save(tmp_path / f"later.{suffix}", pictures.photo("chelsea"), quality=quality), (0, 0))
    assert grouped(tmp_path) == {"original": {"later"}}


def test_sixteen_bits_beat_eight(tmp_path):
    os.utime(pictures.save(tmp_path / "shallow.png", pictures.scene(1)), (0, 0))
    cv2.imwrite(tmp_path / "deep.tif", pictures.scene(1)[..., ::-1] * np.uint16(257))
    assert grouped(tmp_path) == {"deep": {"shallow"}}


def test_the_file_with_the_cameras_metadata_is_kept(tmp_path, photo):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:05:01 10:00:00"
    pictures.save(tmp_path / "camera.jpg", photo, exif=exif)
    os.utime(pictures.save(tmp_path / "stripped.jpg", photo), (0, 0))
    assert grouped(tmp_path) == {"camera": {"stripped"}}


def test_a_large_original_keeps_its_small_copies(tmp_path):
    large = Image.fromarray(pictures.scene(3, (4000, 3000)))
    small = {"shared": edits.resized(large, 0.4), "icon": edits.resized(large, 0.015)}
    save_all(tmp_path, large=large, **small, crop=edits.part(large, 0.1, 0.2, 0.6, 0.7))
    assert grouped(tmp_path) == {"large": {"shared", "icon", "crop"}}


@pytest.mark.parametrize("case", ["sharp crop", "full-size grey", "collage", "two crops"])
def test_neither_is_listed_if_each_has_something_of_its_own(tmp_path, photo, case):
    collage = Image.new("RGB", (900, 320), "white")
    collage.paste(photo, (20, 20))
    collage.paste(Image.fromarray(pictures.photo("chelsea")).resize(photo.size), (460, 20))
    first, second = {
        "sharp crop": (edits.resized(photo, 0.5), edits.part(photo, 0.1, 0.1, 0.8, 0.8)),
        "full-size grey": (edits.resized(photo, 0.5), photo.convert("L")),
        "collage": (photo, collage),
        "two crops": (edits.part(photo, 0, 0, 0.8, 1), edits.part(photo, 0.4, 0, 1, 1)),
    }[case]
    save_all(tmp_path, first=first, second=second)
    assert [pair.kind in ("copy", "edited") for pair in Collection.open(tmp_path).pairs()] == [True]
    assert grouped(tmp_path) == {}


def test_identical_files_keep_the_oldest(tmp_path):
    first, *_ = pictures.fill(tmp_path, 2)
    os.utime(shutil.copy(first, tmp_path / "older.jpg"), (0, 0))
    [group] = Collection.open(tmp_path).duplicates()
    assert (group.keeper.name, group.reason) == ("older.jpg", "is the oldest of equally good files")
    assert [(member.path, member.kind, member.sha256) for member in group.members] == [
        (first, "identical", group.sha256)
    ]


def test_a_file_is_never_its_own_duplicate(tmp_path):
    [path] = pictures.fill(tmp_path / "inner", 1)
    (tmp_path / "soft.jpg").symlink_to(path)
    (tmp_path / "hard.jpg").hardlink_to(path)
    assert grouped(tmp_path, tmp_path / "inner") == {}
    assert Collection.open(tmp_path).pairs() == []
    assert Collection.open(tmp_path / "inner").pairs(Collection.open(tmp_path)) == []


def test_a_keeper_that_is_gone_is_not_relied_on(tmp_path, photo):
    save_all(tmp_path, original=photo, half=edits.resized(photo, 0.5))
    shutil.copy(tmp_path / "half.jpg", tmp_path / "twin.jpg")
    collection = Collection.open(tmp_path)
    (tmp_path / "original.jpg").unlink()
    (tmp_path / "half.jpg").unlink()
    assert collection.duplicates() == []


def test_prefer_chooses_among_whole_copies_and_owns_up_to_a_worse_one(tmp_path, photo):
    save_all(tmp_path / "backup", original=photo)
    save_all(tmp_path / "photos", half=edits.resized(photo, 0.5), tiny=edits.resized(photo, 0.3))
    [group] = Collection.open(tmp_path).duplicates(prefer=tmp_path / "photos")
    assert (group.keeper.stem, "a better version is listed" in group.reason) == ("half", True)
    assert {member.path.stem: member.better for member in group.members} == {"original": True, "tiny": False}


def test_a_preferred_crop_neither_displaces_the_whole_nor_is_listed(tmp_path, photo):
    save_all(tmp_path / "backup", original=photo, half=edits.resized(photo, 0.5))
    save_all(tmp_path / "photos", crop=edits.part(photo, 0, 0, 0.7, 1))
    assert grouped(tmp_path, prefer=[tmp_path / "photos"]) == {"original": {"half"}}


def test_a_wrong_preferred_folder_is_refused(tmp_path):
    pictures.fill(tmp_path / "photos", 1)
    (tmp_path / "elsewhere").mkdir()
    for name, message in [("fotos", "does not exist"), ("elsewhere", "not among")]:
        with pytest.raises(ValueError, match=message):
            grouped(tmp_path / "photos", prefer=tmp_path / name)


@pytest.mark.parametrize("suffix", ["gif", "tiff"])
def test_a_file_with_several_frames_is_never_the_extra_copy(tmp_path, suffix):
    first, second, third = (Image.fromarray(pictures.scene(seed)).quantize() for seed in range(3))
    pictures.save(tmp_path / "stills/still.png", first)
    first.save(tmp_path / f"one.{suffix}", save_all=True, append_images=[second])
    first.save(tmp_path / f"other.{suffix}", save_all=True, append_images=[third])
    assert list(grouped(tmp_path).values()) == [{"still"}]
    assert grouped(tmp_path, prefer=tmp_path / "stills") == {}


def test_a_slow_pan_forms_no_chain(tmp_path):
    wide = Image.fromarray(pictures.scene(2, (480, 240)))
    save_all(tmp_path, **{f"frame{left}": wide.crop((left, 0, left + 320, 240)) for left in range(0, 40, 4)})
    assert grouped(tmp_path) == {}


def test_names_and_their_order_change_nothing(tmp_path, photo):
    versions = [photo, ImageOps.mirror(photo), *(edits.part(photo, 0, 0, right, 1) for right in (0.8, 0.6))]
    outcomes = []
    for folder, names in ((tmp_path / "one", "abcd"), (tmp_path / "two", "dcba")):
        save_all(folder, **dict(zip(names, versions, strict=True)))
        outcomes.append(
            [
                (group.sha256, {member.sha256 for member in group.members})
                for group in Collection.open(folder).duplicates()
            ]
        )
    assert outcomes[0] == outcomes[1]
    assert len(outcomes[0][0][1]) == 3


def test_five_hundred_encodings_are_one_group(tmp_path, photo):
    small = edits.resized(photo, 0.3)
    for number in range(500):
        pictures.save(
            tmp_path / f"{number}.jpg",
            small.resize((126 - 3 * (number // 50), 84 - 2 * (number // 50))),
            quality=46 + number % 50,
        )
    [(keeper, members)] = grouped(tmp_path).items()
    assert len(members) == 499
    assert 42 <= int(keeper) <= 49  # Full size, and of the top few qualities.


def test_plain_pictures_find_their_resized_copies_and_no_others(tmp_path):
    ramp = np.linspace(0, 1, 300)[:, None, None] * np.ones((1, 400, 1))
    skies = [
        Image.fromarray((ramp * (150, 90, 30) + (20 * seed, 90, 200)).astype(np.uint8)) for seed in range(3)
    ]
    blanks = {color: Image.new("RGB", (200, 150), color) for color in ("blue", "white")}
    save_all(tmp_path, a=skies[0], b=skies[1], c=skies[2], small=edits.resized(skies[1], 0.25), **blanks)
    assert grouped(tmp_path) == {"b": {"small"}}


@pytest.mark.parametrize("count", [0, 1])
def test_folders_with_nothing_to_compare(tmp_path, count):
    pictures.fill(tmp_path, count)
    collection = Collection.open(tmp_path)
    assert collection.duplicates() == collection.pairs() == collection.pairs(collection) == []


def test_worker_processes_find_the_same(tmp_path, photo):
    save_all(tmp_path, original=photo, half=edits.resized(photo, 0.5), crop=edits.part(photo, 0, 0, 0.7, 1))
    collection = Collection.open(tmp_path)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert collection.duplicates(executor=pool).records() == collection.duplicates().records() != []
        assert collection.pairs(executor=pool).records() == collection.pairs().records() != []
