from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import edits
import pictures
from knnrs import Collection, forget
from knnrs.dedup import candidates, verifier
from knnrs.matching import thresholds


@pytest.fixture
def compared(monkeypatch):
    """A list that gets the two sizes of every pair that is compared."""
    sizes, match_pair = [], verifier.match_pair

    def counting(a, b, **options):
        sizes.append({a.size, b.size})
        return match_pair(a, b, **options)

    monkeypatch.setattr(verifier, "match_pair", counting)
    return sizes


@pytest.fixture
def photos(tmp_path):
    first, _ = map(Image.open, pictures.fill(tmp_path / "photos", 2))
    pictures.save(tmp_path / "photos/half.jpg", edits.resized(first, 0.5))
    pictures.save(tmp_path / "photos/marked.jpg", edits.with_logo(first))
    pictures.save(tmp_path / "photos/view.jpg", pictures.view(np.asarray(first), 1))
    return lambda store="stores": Collection.open(tmp_path / "photos", store=tmp_path / store)


def details(pairs):
    return [
        (pair.records(), pair.comparison.points.tolist(), np.array(pair.comparison.changed_regions).tolist())
        for pair in pairs
    ]


def test_an_unchanged_folder_needs_no_comparison_and_no_self_join(photos, compared, monkeypatch):
    rows, pairs = photos().duplicates(removable_only=False).records(), details(photos().pairs())
    assert {row["kind"] for row in rows} == {"copy", "edited"}
    compared.clear()
    monkeypatch.delattr(candidates, "voted_pairs")
    assert photos().duplicates(removable_only=False).records() == rows
    assert details(photos().pairs()) == pairs
    assert compared == []


def test_what_was_asked_before_changes_no_answer(photos):
    photos().pairs()
    assert photos().duplicates().records() == photos("fresh").duplicates().records()
    rows = [each.duplicates(removable_only=False).records() for each in (photos(), photos("fresh"))]
    assert rows[0] == rows[1]


def test_duplicates_keeps_no_similar_pair_and_hides_none_from_a_later_search(photos):
    finder = photos().with_duplicate_finder(lambda finder: finder.groups(removable_only=False) and finder)
    assert {result.kind for result in finder._verifier.related.values()} == {"copy", "edited"}
    assert details(pairs := photos().pairs()) == details(photos("fresh").pairs())
    assert "similar" in {pair.kind for pair in pairs}


def test_a_new_file_costs_its_own_comparisons_and_a_new_name_none(photos, compared, tmp_path):
    photos().duplicates()
    compared.clear()
    (tmp_path / "photos/half.jpg").rename(tmp_path / "photos/small.jpg")
    pictures.save(tmp_path / "photos/new.jpg", Image.open(tmp_path / "photos/001.jpg").resize((200, 150)))
    assert {Path(row["path"]).name for row in photos().duplicates().records()} == {"small.jpg", "new.jpg"}
    assert compared == [{(320, 240), (200, 150)}]


def test_only_new_pictures_and_those_that_lost_a_partner_look_for_partners(tmp_path, monkeypatch):
    first, *_ = pictures.fill(tmp_path / "photos", 20, size=(160, 120))
    crop = pictures.save(tmp_path / "photos/crop.jpg", pictures.crop(pictures.scene(1, (160, 120)), 0.6))

    def pairs(store="stores"):
        found = Collection.open(tmp_path / "photos", store=tmp_path / store).pairs()
        return {(pair.path.stem, pair.other.stem) for pair in found}

    voters, voted_pairs = [], candidates.voted_pairs
    assert pairs() == {("001", "crop")}
    monkeypatch.setattr(
        candidates,
        "voted_pairs",
        lambda *sides, **options: voters.append(len(options["voters"][0])) or voted_pairs(*sides, **options),
    )
    pictures.save(tmp_path / "photos/mirror.jpg", np.asarray(Image.open(first))[:, ::-1])
    assert pairs() == {("001", "crop"), ("000", "mirror")}
    crop.unlink()
    assert pairs() == pairs("fresh") == {("000", "mirror")}
    assert voters == [1, 1, 21]


def test_a_damaged_cache_is_not_believed(photos, compared, tmp_path):
    rows = photos().duplicates().records()
    [file] = tmp_path.glob("stores/*/indexes/verdicts-*/*/verdicts")
    file.write_bytes(file.read_bytes().replace(b"[2, 0]", b"[2, 2]").replace(b"[0, 2]", b"[2, 2]"))
    compared.clear()
    assert photos().duplicates().records() == rows
    assert compared


def test_other_thresholds_start_afresh(photos, compared, tmp_path, monkeypatch):
    photos().duplicates()
    compared.clear()
    monkeypatch.setattr(thresholds, "BLOCK_EXCESS", 2.4)
    photos().duplicates()
    assert compared
    assert len(list(tmp_path.glob("stores/*/indexes/verdicts-*/*"))) == 1


def test_forgetting_a_folder_drops_what_another_store_knew_of_it(photos, compared, tmp_path):
    pictures.save(tmp_path / "other/small.jpg", edits.resized(Image.open(tmp_path / "photos/001.jpg"), 0.5))
    other = Collection.open(tmp_path / "other", store=tmp_path / "stores")
    rows = photos().pairs(other).records()
    compared.clear()
    assert (photos().pairs(other).records(), len(rows), compared) == (rows, 1, [])
    forget(tmp_path / "other", store=tmp_path / "stores")
    assert list(tmp_path.glob("stores/*/indexes/verdicts-*/*")) == []
