import gzip

import numpy as np
import pandas as pd
import pytest

from rclab_hw.data.images import load_images
from rclab_hw.data.options import ExampleOptions
from rclab_hw.errors import DataError

HEADER, ROW = "label,p1,p2,p3,p4,p5,p6,p7,p8,p9\n", "1,0,9,0,0,9,0,0,9,0\n"


@pytest.fixture
def sample_digits(digits):
    return digits[:30]


def make_table(sample_digits, label_index):
    frame = pd.DataFrame(sample_digits.images.reshape(30, 64)).add_prefix("pixel")
    if label_index is not None:
        frame.insert(label_index, "label", sample_digits.labels)
    return frame


@pytest.mark.parametrize("label_index", [0, 64, None])
@pytest.mark.parametrize(
    "write_table",
    [
        lambda frame, path: frame.to_csv(path, index=False),
        lambda frame, path: frame.to_csv(path, index=False, header=False),
        lambda frame, path: frame.to_csv(path),
        lambda frame, path: frame.to_csv(path, index_label=False, quoting=1),
        lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16"),
        lambda frame, path: (frame * 1.0).to_csv(path, sep=";", decimal=",", index=False),
        lambda frame, path: pd.DataFrame(frame.to_numpy()).to_csv(path, index=False),
        lambda frame, path: frame.to_csv(path, index=False, lineterminator="\r"),
        lambda frame, path: np.savetxt(path, frame, header="scanned in May"),
        lambda frame, path: np.savetxt(path, frame, "%4d", newline="\r\n\r\n"),
    ],
    ids="kaggle bare index r excel commas numbered mac numpy aligned".split(),  # noqa: SIM905
)
def test_pixel_table_is_read_in_any_dialect(tmp_path, sample_digits, write_table, label_index):
    write_table(make_table(sample_digits, label_index), path := tmp_path / "pixels.csv")
    actual = load_images(path)
    assert np.array_equal(actual.images, sample_digits.images)
    assert np.array_equal(actual.labels, None if label_index is None else sample_digits.labels)


@pytest.mark.parametrize(
    "names", [["01", "1"], ["NA", "None"], ["#", "%"], ["café, noir", "thé vert"]]
)
@pytest.mark.parametrize("header", [True, False])
def test_class_names_are_not_modified(tmp_path, sample_digits, names, header):
    text = (
        make_table(sample_digits, None).assign(kind=15 * names).to_csv(index=False, header=header)
    )
    (path := tmp_path / "pixels.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert load_images(path).labels.tolist() == 15 * names


def test_corner_pixels_are_not_labels(tmp_path):
    labels = np.arange(12) % 2
    images = np.array([np.eye(8, dtype=int)[:: 1 if label else -1] * 249 for label in labels])
    np.savetxt(path := tmp_path / "pixels.csv", np.c_[labels, images.reshape(12, 64)], "%d", ",")
    actual = load_images(path)
    assert np.array_equal(actual.images, images)
    assert np.array_equal(actual.labels, labels)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{HEADER}{ROW}2,0,9,,0,9,0,0,9,0\n", "row 3, column 4"),
        (f"{HEADER}{ROW}2,0,9\n{ROW}", "row 3, column 4"),
        (f"{HEADER}{ROW}{ROW[1:]}", "row 3 has no label"),
        (f"{HEADER}{ROW}#N/A{ROW[1:]}", "row 3 has no label"),
        (f"{HEADER}{ROW}7,{ROW}{ROW}", "row 3, column 11 exceeds the column count"),
        (HEADER + 2 * ROW.replace("0\n", "\n"), "row 2, column 10"),
        ("1,0,9,0,0,9,0,0,9,2\n2,9,0,0,0,9,0,0,9,1\n", "labels in 'column 1' or 'column 10'"),
        ("day,open,high,low,close\n1,5,6,4,5\n2,7,8,5,6\n", "not square images"),
        (HEADER.replace(",p9", "") + ROW.replace("0\n", "\n"), "p1 to p8 are not square"),
        (HEADER, "no rows"),
        ("", "no rows"),
    ],
)
def test_invalid_table_error_names_the_cause(tmp_path, text, cause):
    (path := tmp_path / "pixels.csv").write_text(text)
    with pytest.raises(DataError, match=cause):
        load_images(path)


@pytest.mark.parametrize("names", [("mnist_train.csv", "mnist_test.csv"), ("uci.tra", "uci.tes")])
def test_file_names_determine_the_split(tmp_path, sample_digits, names):
    train, test = (tmp_path / name for name in names)
    make_table(sample_digits, 64)[:20].to_csv(train, index=False, header=False)
    make_table(sample_digits, 64)[20:].to_csv(test, index=False, header=False)
    assert (
        len(load_images(tmp_path)) == len(load_images(train, ExampleOptions(split="train"))) == 20
    )
    assert len(load_images(tmp_path, ExampleOptions(split="test"))) == len(load_images(test)) == 10
    for path, split in ((train, "test"), (test, "train")):
        with pytest.raises(DataError, match="Check `split`"):
            load_images(path, ExampleOptions(split=split))


@pytest.mark.parametrize("sort_columns", [sorted, reversed])
def test_numbered_pixel_columns_are_sorted(tmp_path, sample_digits, sort_columns):
    frame = make_table(sample_digits, 0)
    frame[list(sort_columns(frame.columns))].to_csv(path := tmp_path / "pixels.csv", index=False)
    actual = load_images(path)
    assert np.array_equal(actual.images, sample_digits.images)
    assert np.array_equal(actual.labels, sample_digits.labels)


def test_full_width_digit_label_is_an_integer(tmp_path):
    text = HEADER + ROW + "\N{FULLWIDTH DIGIT FIVE}" + ROW[1:]
    (path := tmp_path / "pixels.csv").write_text(text, encoding="utf-8-sig")
    assert load_images(path).labels.tolist() == [1, 5]
