from pathlib import Path
from typing import ClassVar

import pytest
from PIL import Image

import knnrs
import labelled_pictures
import pictures
from knnrs import DenseSift, LocalNBNNClassifier, NBNNClassifier
from labelled_pictures import BLANK


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    return labelled_pictures.fill(tmp_path_factory.mktemp("train"), count=3)


@pytest.fixture(scope="module")
def test(tmp_path_factory):
    return labelled_pictures.fill(tmp_path_factory.mktemp("test"), start=10)


@pytest.fixture(scope="module")
def model(train):
    return LocalNBNNClassifier().fit(*train)


@pytest.mark.parametrize("kind", [NBNNClassifier, LocalNBNNClassifier])
@pytest.mark.parametrize("bits", [None, 64])
def test_labels_other_views(kind, bits, train, test):
    assert kind(bits=bits).fit(*train).score(*test) == 1


def test_any_source_of_a_picture_gives_the_same_scores(model, test):
    path = test[0][-1]
    with Image.open(path) as image:
        scores = model.decision_function([path, str(path), path.read_bytes(), image, knnrs.read_image(path)])
    assert (scores == scores[0]).all()
    for single in str(path), knnrs.read_image(path):
        with pytest.raises(TypeError, match="in a list"):
            model.predict(single)


def test_classify_gives_the_margin_over_the_runner_up(model, test):
    scores = model.decision_function(test[0])
    for record, row, path, truth in zip(model.classify(test[0]).records(), scores, *test, strict=True):
        *_, second, first = row.argsort()
        assert (record["path"], record["label"]) == (str(path), truth)
        assert (record["runner_up"], record["margin"]) == (model.classes_[second], row[first] - row[second])


def test_a_blank_picture_gets_no_class(model, test, tmp_path):
    blank = pictures.save(tmp_path / "blank.png", BLANK)
    with pytest.raises(ValueError, match=r"blank\.png: no descriptors"):
        model.predict([test[0][0], blank])
    with pytest.raises(ValueError, match="picture 1: no descriptors"):
        model.decision_function([test[0][0], BLANK])
    first, second = model.classify([blank, test[0][-1]])
    assert (first.label, first.margin, second.label) == (None, None, "cat")
    assert "no descriptors" in first.reason
    assert first.path == blank


def test_blank_and_unreadable_examples(train, test, tmp_path, caplog):
    (broken := tmp_path / "broken.jpg").write_bytes(train[0][0].read_bytes()[:300])
    sources, labels = [BLANK, broken, *train[0]], ["ant", "bee", *train[1]]
    with pytest.raises(knnrs.UnreadableImageError, match=r"broken\.jpg"):
        LocalNBNNClassifier().fit(sources, labels)
    model = LocalNBNNClassifier().fit(sources, labels, skip_unreadable=True)
    assert [place for place, _ in model.skipped_] == [0, 1]
    assert "Skipped picture 0" in caplog.text
    assert model.score(*test) == 1
    with pytest.raises(FileNotFoundError):
        model.predict([tmp_path / "absent.jpg"])


@pytest.mark.parametrize("extractor", [DenseSift(step=20, position=0), knnrs.Sift(max_points=200)])
def test_the_extractor_is_saved_with_the_model(extractor, train, test, tmp_path):
    LocalNBNNClassifier(extractor).fit(*train).save(tmp_path / "model")
    model = LocalNBNNClassifier.load(tmp_path / "model")
    assert model.extractor == extractor
    assert model.score(*test) == 1


def test_a_model_of_the_first_format_still_labels(test):
    # Never write this file again: it stands for the models that users have saved.
    model = LocalNBNNClassifier.load(Path(__file__).with_name("format-1.model"))
    assert model.score(*test) == 1
    assert min(prediction.margin for prediction in model.classify(test[0])) > 0.2


def test_an_extractor_of_ones_own_is_given_again(train, test, tmp_path):
    def colors(path):
        return knnrs.read_image(path)[::10, ::10].reshape(-1, 3)

    LocalNBNNClassifier(colors).fit(*train).save(tmp_path / "model")
    with pytest.raises(ValueError, match="extractor="):
        LocalNBNNClassifier.load(tmp_path / "model")
    assert LocalNBNNClassifier.load(tmp_path / "model", extractor=colors).score(*test) == 1


def test_a_batched_extractor_outlives_an_unreadable_file(train, test, tmp_path):
    class Batched(DenseSift):
        batches: ClassVar[list] = []

        def many(self, images):
            self.batches.append(list(images))
            return map(self, self.batches[-1])

    model = LocalNBNNClassifier(Batched()).fit(*train)
    found = model.classify([test[0][0], tmp_path / "absent.jpg", test[0][-1]])
    assert [prediction.label for prediction in found] == ["ant", None, "cat"]
    assert [len(batch) for batch in Batched.batches] == [9, 2]


@pytest.mark.deep
def test_dino_tells_photos_apart(tmp_path):
    pytest.importorskip("transformers")
    photos = {name: pictures.photo(name) for name in ("astronaut", "chelsea", "coffee")}
    LocalNBNNClassifier(knnrs.Dino()).fit(list(photos.values()), list(photos)).save(tmp_path / "model")
    mirrored = [pictures.crop(photo, 0.5)[:, ::-1] for photo in photos.values()]
    assert LocalNBNNClassifier.load(tmp_path / "model").predict(mirrored).tolist() == list(photos)
