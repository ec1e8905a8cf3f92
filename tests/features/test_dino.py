import subprocess
import sys

import numpy as np
import pytest

import pictures
import toy_features
from knnrs import Collection, Dino, MissingExtraError
from knnrs.features import dino

PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")


def cosine(a, b):
    return np.sum(a * b, axis=-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


@pytest.fixture
def patch_colours(monkeypatch):
    monkeypatch.setattr(dino, "_load", lambda model: None)
    monkeypatch.setattr(dino, "_run", lambda network, batch: toy_features.patch_colours(batch))


@pytest.mark.parametrize("size", [(300, 300), (1200, 500), (90, 400), (5000, 20), (1, 1)])
def test_each_token_lies_at_its_keypoint(patch_colours, size):
    width, height = size
    ramps = np.zeros((height, width, 3), np.uint8)
    ramps[..., 0], ramps[..., 1] = np.meshgrid(*((np.arange(side) + 0.5) / side * 250 for side in size))
    features = Dino()(ramps)
    assert 230 <= len(features) <= 280
    if width > 1:
        np.testing.assert_allclose(
            features.descriptors[:, :2] - 1, (features.keypoints + 0.5) / size * 250, atol=4
        )


def test_batches_of_mixed_shapes_keep_their_order(patch_colours):
    images = [np.full((20, 20 + 20 * (shade % 3), 3), shade, np.uint8) for shade in range(70)]
    assert [round(features.embedding[0]) - 1 for features in Dino().many(images)] == list(range(70))


def test_meaning_ranks_by_the_stored_class_tokens(patch_colours, tmp_path, monkeypatch):
    for name, colour in {"red": (250, 0, 0), "orange": (250, 120, 0), "blue": (0, 0, 250)}.items():
        pictures.save(tmp_path / f"{name}.png", np.full((8, 8, 3), colour, np.uint8))
    Collection.open(tmp_path, features="meaning")
    monkeypatch.setattr(dino, "_run", None)
    matches = Collection.open(tmp_path, features="meaning").search(tmp_path / "red.png", by="meaning")
    assert [match.path.stem for match in matches] == ["red", "orange", "blue"]
    assert [match.score for match in matches] == pytest.approx([1, 0.9, 0.01], abs=0.01)


def test_without_the_extra_the_message_gives_the_command_and_nothing_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    dino._load.cache_clear()
    (path,) = pictures.fill(tmp_path, 1)
    with pytest.raises(MissingExtraError, match=r"pip install .*\[deep\]"):
        Collection.open(tmp_path, features="meaning")
    assert Collection.open(tmp_path, features=()).paths == [path]


def test_other_weights_in_one_folder_have_another_fingerprint(tmp_path, monkeypatch):
    monkeypatch.setenv("KNNRS_DINO_MODEL", str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(b"one")
    before = Dino().fingerprint
    (tmp_path / "model.safetensors").write_bytes(b"another")
    assert Dino().fingerprint != before


@pytest.fixture(scope="module")
def reference():
    transformers = pytest.importorskip("transformers", reason="needs the deep extra")
    return transformers.AutoModel.from_pretrained(Dino().model)


@pytest.mark.deep
def test_tokens_are_those_of_the_plain_float32_model(reference):
    import torch
    from transformers import BitImageProcessorPil

    image = pictures.photo("astronaut")[:224, 100:324]
    inputs = BitImageProcessorPil.from_pretrained(Dino().model)(image, do_resize=False, return_tensors="pt")
    with torch.inference_mode():
        expected = reference(**inputs).last_hidden_state[0].numpy()
    features = Dino()(image)
    assert cosine(features.embedding, expected[0]) > 0.995
    assert cosine(features.descriptors, expected[1:]).mean() > 0.995


@pytest.mark.deep
def test_a_batch_and_a_local_folder_give_the_same_tokens(reference, tmp_path):
    reference.save_pretrained(tmp_path)
    images = [pictures.scene(0), pictures.photo("astronaut"), pictures.scene(1)]
    for image, features in zip(images, Dino(tmp_path).many(images), strict=True):
        assert cosine(features.embedding, Dino()(image).embedding) > 0.9999


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(OSError, match="cannot load the model"):
        Dino(tmp_path)(pictures.scene(0))


@pytest.mark.deep
def test_the_command_finds_a_grey_mirrored_crop_by_meaning(reference, tmp_path):
    for name in PHOTOS:
        pictures.save(tmp_path / "photos" / f"{name}.jpg", pictures.photo(name))
    query = pictures.save(tmp_path / "query.jpg", pictures.crop(pictures.photo("chelsea"), 0.4)[:, ::-1, 1])
    command = [
        sys.executable,
        "-m",
        "knnrs",
        "search",
        tmp_path / "photos",
        query,
        "--by",
        "meaning",
        "-k",
        "1",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "chelsea.jpg" in result.stdout
    assert "Loading weights" not in result.stderr
