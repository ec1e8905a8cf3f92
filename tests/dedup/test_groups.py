import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import edits
import pictures
from knnrs import Collection, compare
from knnrs.dedup import verifier
from other_systems import needs_links


@pytest.fixture(scope="module")
def original():
    return pictures.encode(edits.resized(Image.fromarray(pictures.photo("coffee")), 0.7), quality=92)


@pytest.fixture
def photo(tmp_path, original):
    """The pixels of `tmp_path / "original.jpg"`, which is the newest file there."""
    (tmp_path / "original.jpg").write_bytes(original)
    os.utime(tmp_path / "original.jpg", (3e9, 3e9))
    return Image.open(tmp_path / "original.jpg").convert("RGB")


def grouped(*folders, **options):
    groups = Collection.open(folders).duplicates(**options)
    return {group.keeper.stem: {member.path.stem for member in group.members} for group in groups}


def losses(folder, **options):
    groups = Collection.open(folder).duplicates(removable_only=False, **options)
    return {member.path.stem: member.loses for group in groups for member in group.members}


def save_all(folder, **images):
    """Later ones get older times, so that age never picks the first."""
    for age, (name, image) in enumerate(images.items()):
        os.utime(pictures.save(folder / f"{name}.jpg", image), (2e9 - age, 2e9 - age))


def test_copies_are_removable_and_edits_are_for_review(tmp_path, photo):
    versions = edits.COMMON | edits.RARER
    save_all(tmp_path, **{name: edit(photo) for name, (_, edit) in versions.items()})
    save_all(tmp_path, other=pictures.scene(1), shot=pictures.view(np.asarray(photo), 1))
    os.utime(tmp_path / "original.jpg", (0, 0))
    collection = Collection.open(tmp_path)
    [group] = collection.duplicates(removable_only=False)
    assert (group.keeper.stem, group.reason) == ("original", "is the source of the copies")
    assert {member.path.stem: (member.kind, member.removable) for member in group.members} == {
        name: (kind, kind == "copy") for name, (kind, _) in versions.items()
    }
    assert collection.duplicates().records() == [row for row in group.records() if row["removable"]]


@pytest.mark.parametrize(
    ("name", "options"),
    [("jpg", {"quality": 98}), ("jpg", {"quality": 92}), ("png", {}), ("webp", {"quality": 60})],
)
def test_a_jpeg_beats_what_was_made_from_it_whatever_the_size(tmp_path, photo, name, options):
    pictures.save(tmp_path / f"later.{name}", photo, optimize=True, **options)
    assert grouped(tmp_path) == {"original": {"later"}}


def test_of_equal_pixels_the_smaller_file_is_kept_but_sixteen_bits_beat_eight(tmp_path):
    pictures.save(tmp_path / "large.bmp", pictures.scene(1))
    pictures.save(tmp_path / "small.png", pictures.scene(1))
    assert grouped(tmp_path) == {"small": {"large"}}
    cv2.imwrite(tmp_path / "deep.tif", pictures.scene(1)[..., ::-1] * np.uint16(257))
    assert grouped(tmp_path) == {"deep": {"small", "large"}}


def test_a_large_original_keeps_its_small_copies(tmp_path):
    large = Image.open(pictures.save(tmp_path / "large.jpg", pictures.scene(3, (4000, 3000))))
    small = {"shared": edits.resized(large, 0.4), "icon": edits.resized(large, 0.015)}
    save_all(tmp_path, **small, crop=edits.part(large, 0.1, 0.2, 0.6, 0.7))
    assert losses(tmp_path) == {"shared": "", "icon": "", "crop": "an edit: cropped to 25%"}


def test_a_copy_is_not_listed_for_a_file_that_goes_itself(tmp_path, photo):
    coarse = Image.open(pictures.save(tmp_path / "coarse.jpg", photo, quality=30))
    pictures.save(tmp_path / "export.png", coarse)
    [group] = Collection.open(tmp_path).duplicates()
    assert (group.keeper.stem, len(group.members)) in (("original", 1), ("coarse", 1))


def test_an_edit_keeps_its_own_backup_and_is_still_shown_beside_its_original(tmp_path, photo):
    save_all(tmp_path, crop=edits.part(photo, 0, 0, 0.7, 1))
    os.utime(shutil.copy(tmp_path / "crop.jpg", tmp_path / "backup.jpg"), (3e9, 3e9))
    assert grouped(tmp_path) == {"crop": {"backup"}}
    assert grouped(tmp_path, removable_only=False) == {"crop": {"backup"}, "original": {"crop"}}


def test_identical_files_keep_the_oldest(tmp_path):
    first, *_ = pictures.fill(tmp_path, 2)
    os.utime(shutil.copy(first, tmp_path / "older.jpg"), (0, 0))
    [group] = Collection.open(tmp_path).duplicates()
    assert (group.keeper.name, group.reason) == ("older.jpg", "is the oldest of equally good files")
    assert [(member.path, member.kind, member.sha256) for member in group.members] == [
        (first, "identical", group.sha256)
    ]


@needs_links
def test_a_file_is_never_its_own_duplicate(tmp_path):
    [path] = pictures.fill(tmp_path / "inner", 1)
    (tmp_path / "soft.jpg").symlink_to(path)
    (tmp_path / "hard.jpg").hardlink_to(path)
    assert grouped(tmp_path, tmp_path / "inner") == {}
    assert Collection.open(tmp_path).pairs() == []
    assert Collection.open(tmp_path / "inner").pairs(Collection.open(tmp_path)) == []


def test_one_folder_through_two_mounts_has_no_duplicates(tmp_path, monkeypatch):
    pictures.fill(tmp_path / "first", 2)
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    monkeypatch.setattr("knnrs.dedup.keeper.same_file", lambda a, b: a.name == b.name)
    assert grouped(tmp_path, removable_only=False) == {}


@needs_links
def test_a_file_that_a_link_leads_to_is_not_removable(tmp_path, photo):
    save_all(tmp_path, half=edits.resized(photo, 0.5))
    (tmp_path / "favourite.jpg").symlink_to(tmp_path / "half.jpg")
    assert losses(tmp_path) == {"half": "what a link leads to"}


def test_a_keeper_that_is_gone_is_not_relied_on(tmp_path, photo):
    save_all(tmp_path, half=edits.resized(photo, 0.5))
    shutil.copy(tmp_path / "half.jpg", tmp_path / "twin.jpg")
    collection = Collection.open(tmp_path)
    (tmp_path / "original.jpg").unlink()
    (tmp_path / "half.jpg").unlink()
    assert collection.duplicates(removable_only=False) == []


@pytest.mark.parametrize(("gone", "left"), [("original", "twin"), ("twin", "original")])
def test_another_of_several_identical_files_is_read(tmp_path, photo, gone, left):
    save_all(tmp_path, half=edits.resized(photo, 0.5))
    shutil.copy(tmp_path / "original.jpg", tmp_path / "twin.jpg")
    collection = Collection.open(tmp_path)
    (tmp_path / f"{gone}.jpg").unlink()
    assert [(row["keeper"], row["kind"]) for row in collection.duplicates().records()] == [
        (str(tmp_path / f"{left}.jpg"), "copy")
    ]


@pytest.mark.parametrize("name", ["original.jpg", "twin.jpg"])
def test_what_is_listed_has_been_hashed_as_it_now_is(tmp_path, photo, original, name):
    shutil.copy(tmp_path / "original.jpg", tmp_path / "twin.jpg")
    collection = Collection.open(tmp_path)
    before = (tmp_path / name).stat()
    (tmp_path / name).write_bytes(original[:-100] + bytes(98) + original[-2:])
    os.utime(tmp_path / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert collection.duplicates(removable_only=False) == []


def test_a_pair_that_raises_is_reported_and_the_others_are_listed(tmp_path, photo, monkeypatch, caplog):
    def failing(a, b, match_pair=verifier.match_pair, **options):
        if (84, 56) in (a.size, b.size):
            raise cv2.error("too wide")
        return match_pair(a, b, **options)

    save_all(tmp_path, half=edits.resized(photo, 0.5), odd=edits.resized(photo, 0.2))
    monkeypatch.setattr(verifier, "match_pair", failing)
    assert grouped(tmp_path, removable_only=False) == {"original": {"half"}}
    assert "odd.jpg" in caplog.text
    assert "too wide" in caplog.text


def test_prefer_never_makes_a_better_version_removable(tmp_path, photo):
    save_all(tmp_path / "photos", half=edits.resized(photo, 0.5))
    assert grouped(tmp_path, prefer=tmp_path / "photos") == {}
    [group] = Collection.open(tmp_path).duplicates(tmp_path / "photos", removable_only=False)
    assert (group.keeper.stem, "a better version is listed" in group.reason) == ("half", True)
    assert [(each.path.stem, each.better, each.removable) for each in group.members] == [
        ("original", True, False)
    ]


def test_a_preferred_crop_neither_displaces_the_whole_nor_is_listed(tmp_path, photo):
    save_all(tmp_path, half=edits.resized(photo, 0.5))
    save_all(tmp_path / "photos", crop=edits.part(photo, 0, 0, 0.7, 1))
    assert grouped(tmp_path, prefer=[tmp_path / "photos"], removable_only=False) == {"original": {"half"}}


def test_a_kept_folder_gives_keepers_and_no_members(tmp_path, photo):
    save_all(tmp_path / "archive", half=edits.resized(photo, 0.5))
    for name in ("one", "two"):
        os.utime(shutil.copy(tmp_path / "original.jpg", tmp_path / f"archive/{name}.jpg"), (4e9, 4e9))
    assert grouped(tmp_path, keep=tmp_path / "archive", removable_only=False) == {"one": {"original"}}


@pytest.mark.parametrize("option", ["prefer", "keep"])
def test_a_wrong_folder_is_refused(tmp_path, option):
    pictures.fill(tmp_path / "photos", 1)
    for name in ("elsewhere", "photos/empty"):
        (tmp_path / name).mkdir()
    for name, message in [
        ("fotos", "does not exist"),
        ("elsewhere", "not among"),
        ("photos/empty", "no picture"),
    ]:
        with pytest.raises(ValueError, match=message):
            grouped(tmp_path / "photos", **{option: tmp_path / name})


@pytest.mark.parametrize("suffix", ["gif", "tiff"])
def test_a_file_with_several_frames_is_never_removable_for_a_still(tmp_path, suffix):
    first, second, third = (Image.fromarray(pictures.scene(seed)).quantize() for seed in range(3))
    pictures.save(tmp_path / "stills/still.png", first.convert("RGB"))
    first.save(tmp_path / f"one.{suffix}", save_all=True, append_images=[second])
    first.save(tmp_path / f"other.{suffix}", save_all=True, append_images=[third])
    assert list(grouped(tmp_path).values()) == [{"still"}]
    assert grouped(tmp_path, prefer=tmp_path / "stills") == {}


def test_the_frames_of_a_slow_pan_are_not_removable(tmp_path):
    wide = Image.fromarray(pictures.scene(2, (480, 240)))
    save_all(tmp_path, **{f"frame{left}": wide.crop((left, 0, left + 320, 240)) for left in range(10)})
    assert grouped(tmp_path) == {}


def test_names_and_their_order_change_nothing(tmp_path, photo):
    versions = [photo, ImageOps.mirror(photo), *(edits.part(photo, 0, 0, right, 1) for right in (0.8, 0.6))]
    outcomes = []
    for folder, names in ((tmp_path / "one", "abcd"), (tmp_path / "two", "dcba")):
        save_all(folder, **dict(zip(names, versions, strict=True)))
        groups = Collection.open(folder).duplicates(removable_only=False)
        outcomes.append([(group.sha256, {member.sha256 for member in group.members}) for group in groups])
    assert outcomes[0] == outcomes[1]
    assert len(outcomes[0][0][1]) == 3


def test_five_hundred_encodings_are_one_group(tmp_path, photo):
    small = Image.open(pictures.save(tmp_path / "many/source.png", edits.resized(photo, 0.3)))
    for number in range(500):
        size = 126 - 3 * (number // 50), 84 - 2 * (number // 50)
        pictures.save(tmp_path / f"many/{number}.jpg", small.resize(size), quality=46 + number % 50)
    assert grouped(tmp_path / "many") == {"source": set(map(str, range(500)))}


def test_plain_pictures_find_their_resized_copies_and_no_others(tmp_path):
    ramp = np.linspace(0, 1, 300)[:, None, None] * np.ones((1, 400, 1))
    a, b, c = ((ramp * (150, 90, 30) + (20 * seed, 90, 200)).astype(np.uint8) for seed in range(3))
    blanks = {color: Image.new("RGB", (200, 150), color) for color in ("blue", "white")}
    save_all(tmp_path, a=a, b=b, c=c, **blanks)
    save_all(tmp_path, small=edits.resized(Image.open(tmp_path / "b.jpg"), 0.25))
    assert grouped(tmp_path, removable_only=False) == {"b": {"small"}}


@pytest.mark.parametrize("count", [0, 1])
def test_folders_with_nothing_to_compare(tmp_path, count):
    pictures.fill(tmp_path, count)
    collection = Collection.open(tmp_path)
    assert (
        collection.duplicates(removable_only=False)
        == collection.pairs()
        == collection.pairs(collection)
        == []
    )


def test_worker_processes_find_the_same(tmp_path, photo):
    save_all(tmp_path, half=edits.resized(photo, 0.5), crop=edits.part(photo, 0, 0, 0.7, 1))
    collection = Collection.open(tmp_path)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        found = collection.duplicates(removable_only=False, executor=pool).records()
        assert found == collection.duplicates(removable_only=False).records() != []
        assert collection.pairs(executor=pool).records() == collection.pairs().records() != []


def test_the_oldest_of_equal_edits_is_the_keeper_only_if_it_matches_them_all(tmp_path, photo):
    covered = {}
    for name, box in {"left": (0, 0, 0.28, 1), "right": (0.72, 0, 1, 1)}.items():
        covered[name], side = photo.copy(), edits.part(photo, *box)
        covered[name].paste(ImageOps.flip(side), (round(box[0] * photo.width), 0))
    save_all(tmp_path, mirror=ImageOps.mirror(photo), left=covered["left"])
    assert grouped(tmp_path, removable_only=False) == {"left": {"original", "mirror"}}
    save_all(tmp_path, right=covered["right"])
    assert compare(tmp_path / "left.jpg", tmp_path / "right.jpg").kind == "similar"
    [members] = grouped(tmp_path, removable_only=False).values()
    assert len(members) == 3
    assert {"left", "right"} < members
