"""Nothing is given up for what lies in an archive, and nothing in an archive is given up."""

import pytest

from archives import pack
from knnrs import Collection, Quarantine
from knnrs.review.actions import Review
from knnrs.review.pictures import thumbnail_uri


def missing(folder, library, **options):
    rows = Collection.open(folder, **options).missing_from(Collection.open(library, **options))
    return {row.path.name: row.loses for row in rows}


@pytest.fixture
def mixed(related, tmp_path):
    """A small copy whose source is only in the archive, and a picture that is there and twice outside."""
    files = {"small.png": related["dog/1.png"], "x.png": related["cat/0.png"], "y.png": related["cat/0.png"]}
    pack(pack(tmp_path / "photos", files) / "a.zip", related)
    return Collection.open(tmp_path / "photos", archives=True)


def test_members_change_nothing_about_what_is_removable(mixed):
    rows = mixed.duplicates().records()
    assert len(rows) == 1 and rows == Collection.open(mixed.folders).duplicates().records()


def test_members_are_listed_for_review_and_never_moved(mixed, tmp_path):
    rows = [row for row in mixed.duplicates(removable_only=False).records() if not row["removable"]]
    assert len(rows) >= 3 and all("a.zip" in row["path"] and "archive" in row["loses"] for row in rows)
    moves = Quarantine(tmp_path / "aside").move([row | {"removable": True} for row in rows], apply=True)
    assert {(move.status, move.reason) for move in moves} == {("left", "it is a part of an archive or table")}


def test_a_review_of_members_decides_nothing_about_files(mixed, tmp_path):
    before = mixed.duplicates().records()
    review = mixed.with_duplicate_finder(lambda finder: Review(finder, Quarantine(tmp_path / "aside")))
    assert all(map(thumbnail_uri, review.listing.files))
    keys = [each["key"] for card in review.listing.cards() for each in card["members"] if each["loses"]]
    with pytest.raises(ValueError, match="part of an archive"):
        review.keep(keys[0])
    review.tick(keys, True)
    assert review.move(keys)["failed"]
    review.tick(
        [each["key"] for card in review.listing.cards() for each in card["members"] if each["loses"]], False
    )
    assert mixed.duplicates().records() == before


def test_images_in_memory_are_not_taken_for_the_files_of_their_names(small, tmp_path):
    paths = sorted(pack(tmp_path, {"a.jpg": small[0], "b.jpg": small[0]}).iterdir())
    photos = Collection.from_images(paths, names=paths)
    assert photos.duplicates() == [] and len(photos.duplicates(removable_only=False)) == 1


def test_a_member_replaces_no_file(archive_name, small, tmp_path):
    card = pack(tmp_path / "card", {"a.jpg": small[0]})
    assert "only in an archive" in missing(card, pack(tmp_path / archive_name, {"a.jpg": small[0]}))["a.jpg"]


def test_an_archive_is_judged_by_all_its_members(related, tmp_path):
    files = {"small.png": related["dog/1.png"], "own.png": related["cat/2.png"], "a.mp4": b"1", "b.txt": b"2"}
    archive = pack(tmp_path / "card/a.tgz", files)
    library = pack(
        tmp_path / "library", {"source.png": related["cat/1.png"], "clip.mp4": b"1", "c.txt": b"3"}
    )
    assert list(missing(archive, library)) == list(missing(archive.parent, library)) == ["b.txt", "own.png"]
    assert list(missing(archive.parent, library, archives=False)) == ["a.tgz"]
    pack(library, {"copy.tgz": archive.read_bytes()})
    assert missing(archive, library) == {}


def test_a_damaged_archive_or_a_table_is_missing_as_a_whole(small, tmp_path):
    pytest.importorskip("pyarrow")
    library = pack(tmp_path / "library", {"a.jpg": small[0]})
    pack(tmp_path / "card/a.parquet", {"a.jpg": small[0]})
    cut = pack(tmp_path / "card/b.tar", {"a.jpg": small[0], "b.jpg": small[1]})
    cut.write_bytes(cut.read_bytes()[: len(small[0]) + 1100])
    assert list(missing(tmp_path / "card", library)) == ["a.parquet", "b.tar"]


def test_the_files_of_a_list_do_not_replace_each_other(small, tmp_path):
    library = pack(tmp_path / "library", {"a.jpg": small[0], "b.jpg": small[0]})
    (tmp_path / "list.csv").write_text("library/a.jpg\nlibrary/b.jpg")
    assert list(missing(tmp_path / "list.csv", library)) == ["a.jpg", "b.jpg"]
