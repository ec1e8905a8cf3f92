import numpy as np
import pytest
from PIL import Image

from knnrs import evaluate


def make_pictures(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4)).save(folder / name, "PNG")
    return folder


def named_labels(pictures):
    return [(path.name, label) for path, label in zip(pictures.paths, pictures.labels, strict=True)]


def test_class_folders_label_pictures_at_any_depth(tmp_path):
    make_pictures(tmp_path, "cat/1.jpg", "cat/old/2.PNG", "dog/3.jpg", "cover.jpg", "dog/._3.jpg")
    (tmp_path / "dog" / "notes.txt").write_text("good dog")
    pictures = evaluate.read_labelled(tmp_path)
    assert named_labels(pictures) == [("1.jpg", "cat"), ("2.PNG", "cat"), ("3.jpg", "dog")]
    assert [record["query"] for record in pictures.records()] == [True, True, False]
    assert pictures.unlabelled == [tmp_path / "cover.jpg"]


def test_train_and_test_folders_are_no_classes(tmp_path):
    make_pictures(tmp_path, "test/cat/1.jpg", "train/cat/2.jpg", "train/dog/3.jpg")
    assert evaluate.read_labelled(tmp_path).labels == ["cat", "cat", "dog"]


def test_holidays_names(tmp_path):
    pictures = evaluate.read_labelled(
        make_pictures(tmp_path, *(f"{n}.jpg" for n in (100000, 100001, 100100)))
    )
    assert (pictures.labels, pictures.queries) == (["1000", "1000", "1001"], [0, 2])


def test_class_folders_win_over_names_that_look_like_holidays(tmp_path):
    make_pictures(tmp_path, "cat/100000.jpg", "dog/100001.jpg")
    assert evaluate.read_labelled(tmp_path).labels == ["cat", "dog"]


def test_ukbench_names(tmp_path):
    make_pictures(tmp_path, *(f"full/ukbench{number:05}.jpg" for number in range(2, 6)))
    assert evaluate.read_labelled(tmp_path).labels == ["0", "0", "1", "1"]


def test_folders_without_labels_are_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no pictures"):
        evaluate.read_labelled(tmp_path)
    with pytest.raises(ValueError, match="no class folders"):
        evaluate.read_labelled(make_pictures(tmp_path, "a.jpg"))
    with pytest.raises(ValueError, match=r"such as 100000\.jpg"):
        evaluate.read_holidays(tmp_path)


@pytest.fixture
def read_csv(tmp_path):
    make_pictures(tmp_path, "in/a.jpg", "in/café.jpg")

    def read(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return named_labels(evaluate.read_labelled(tmp_path / "labels.csv"))

    return read


@pytest.mark.parametrize(
    "text",
    [
        'path,label\nin/a.jpg,007\nin/café.jpg,"x, y"\n',
        'in/a.jpg,007\nin/café.jpg,"x, y"',
        "\ufeffPath;Label;;\r\nin\\a.jpg;007;;\r\n;;;\r\nin\\café.jpg;x, y;;\r\n",
        "sep=;\nMy pictures\n\nnote;label;path\n;007;in/a.jpg\nblurred;x, y;./in/cafe\u0301.jpg\n",
        "filename\tclass\r in/a.jpg \t 007\rin/a.jpg\t007\rfilename\tclass\rin/café.jpg\tx,\u00a0y\r",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(read_csv, text):
    assert read_csv(text) == [("a.jpg", "007"), ("café.jpg", "x, y")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\n\nin/b.jpg,x", "line 3: no file 'in/b.jpg'"),
        ("path,label\nin/a.jpg,", "line 2: 'in/a.jpg' has no label"),
        ("path,label\nin/a.jpg,x, y", "line 2: 3 cells in 2 columns"),
        ("in/a.jpg,x\nin/a.jpg,y", "line 2: 'in/a.jpg' is labelled both 'x' and 'y'"),
        ("in/a.jpg,cat\nin/café.jpg,Cat.", "line 2: 'Cat.' looks like 'cat'"),
        ("path,label\n", "lists no pictures"),
        ("name,kind\nin/a.jpg,x", "needs a header row"),
        ("", "needs a header row"),
    ],
)
def test_a_faulty_list_gets_a_message_naming_the_cause(read_csv, text, message):
    with pytest.raises(ValueError, match=message):
        read_csv(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_get_the_remedy(read_csv, encoding):
    with pytest.raises(ValueError, match="CSV UTF-8"):
        read_csv("in/café.jpg,x", encoding)


def texmex_bytes(rows):
    return b"".join(len(row).to_bytes(4, "little") + row.tobytes() for row in rows)


@pytest.mark.parametrize(("suffix", "dtype"), [("fvecs", "<f4"), ("ivecs", "<i4"), ("bvecs", "u1")])
def test_texmex_files(tmp_path, suffix, dtype):
    rows = np.arange(15, dtype=dtype).reshape(5, 3)
    path = tmp_path / f"rows.{suffix}"
    path.write_bytes(texmex_bytes(rows))
    np.testing.assert_array_equal(evaluate.read_vectors(path), rows, strict=True)
    np.testing.assert_array_equal(evaluate.read_vectors(path, limit=2), rows[:2])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.fvecs", b"", "holds no vectors"),
        ("a.fvecs", texmex_bytes(np.ones((2, 3), "<f4"))[:-1], "cut short"),
        ("a.bvecs", b"\xff" * 8, "cut short"),
        ("a.bvecs", texmex_bytes([np.ones(width, "u1") for width in (2, 1, 3)]), "row 1 has width 1"),
        ("a.npy", b"not an array", "not a whole NumPy array"),
        ("a.txt", b"1 2 3", "must end in"),
    ],
)
def test_damaged_vector_files_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        evaluate.read_vectors(tmp_path / name)


def test_npy_files_must_hold_a_matrix(tmp_path):
    np.save(tmp_path / "rows.npy", np.eye(3))
    np.testing.assert_array_equal(evaluate.read_vectors(tmp_path / "rows.npy", limit=2), np.eye(3)[:2])
    np.save(tmp_path / "flat.npy", np.ones(3))
    with pytest.raises(ValueError, match="2-D"):
        evaluate.read_vectors(tmp_path / "flat.npy")


def test_published_data_sets(data):
    assert evaluate.read_vectors(data / "formats/texmex/siftsmall_query.fvecs").shape == (100, 128)
    assert evaluate.read_vectors(data / "formats/texmex/siftsmall_groundtruth.ivecs").max() < 10_000
    assert len(evaluate.read_labelled(data / "holidays").queries) == 299
    assert len(set(evaluate.read_labelled(data / "caltech101").labels)) == 101
