import gzip
import hashlib
import struct
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rclab_hw.data.grey import convert_to_grey
from rclab_hw.data.images import load_images
from rclab_hw.data.options import ExampleOptions
from rclab_hw.errors import DataError
from rclab_hw.tasks.images import mnist


def encode_idx(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + struct.pack(f">{array.ndim}I", *array.shape)
        + array.astype("u1").tobytes()
    )


@pytest.fixture
def sample_digits(digits):
    return digits[:20]


@pytest.fixture
def idx_directory(tmp_path, sample_digits):
    (tmp_path / "train-images-idx3-ubyte").write_bytes(encode_idx(sample_digits.images))
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(encode_idx(sample_digits.labels))
    return tmp_path


def assert_same_images(actual, expected):
    assert np.abs(actual.images.astype(int) - expected.images).max() <= 1
    assert np.array_equal(actual.labels, expected.labels)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "name",
    [
        "t10k-{}-idx{}-ubyte",
        "t10k-{}.idx{}-ubyte",
        "t10k-{}-idx{}-ubyte.gz",
        "EMNIST-test-{}-idx{}-ubyte.GZ",
    ],
)
def test_idx_is_read_with_any_name_and_compression(tmp_path, sample_digits, name, compress):
    (images := tmp_path / name.format("images", 3)).write_bytes(
        compress(encode_idx(sample_digits.images))
    )
    (tmp_path / name.format("labels", 1)).write_bytes(compress(encode_idx(sample_digits.labels)))
    assert_same_images(load_images(tmp_path, ExampleOptions(split="test")), sample_digits)
    assert_same_images(load_images(images, ExampleOptions(limit=7)), sample_digits[:7])
    with pytest.raises(DataError, match="no train images"):
        load_images(tmp_path)


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: gzip.compress(data)[:-30], "ended before"),
        (lambda data: data + b"\0", "exceeds its declared size"),
        (lambda data: data[:4] + b"\xff" * 12 + data[16:], "limit of 4 GB"),
        (lambda data: data[:4] + b"\x01" + data[5:], "truncated"),
        (lambda data: b"<html>", "has no IDX signature"),
        (lambda data: data[:7] + b"\x13" + data[8:-64], "19 images but 20 labels"),
    ],
)
def test_corrupt_idx_error_names_the_cause(idx_directory, corrupt, cause):
    path = idx_directory / "train-images-idx3-ubyte"
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(DataError, match=cause):
        load_images(idx_directory)


@pytest.mark.parametrize(
    "make_arrays",
    [
        lambda x, y: {"images": x, "labels": y},
        lambda x, y: {"X": x.reshape(-1, 64) / 255, "Y": y[:, None].astype(float)},
        lambda x, y: {"x_train": x[..., None] / 16, "y_train": np.eye(10)[y]},
        lambda x, y: {"train_images": 255 - x[:, None], "train_labels": y.astype(str)},
    ],
)
def test_npz_is_read_with_common_keys_and_shapes(tmp_path, sample_digits, make_arrays):
    np.savez(
        path := tmp_path / "set.npz", **make_arrays(sample_digits.images, sample_digits.labels)
    )
    assert_same_images(load_images(path), sample_digits)
    with pytest.raises(DataError, match="no test images"):
        load_images(path, ExampleOptions(split="test"))


@pytest.mark.parametrize(
    "make_image",
    [
        Image.fromarray,
        lambda grey: Image.fromarray(255 - grey).convert("RGB"),
        lambda grey: Image.fromarray(grey.astype(np.uint16) * 257),
        lambda grey: Image.fromarray(np.stack([0 * grey, grey], axis=-1)),
        lambda grey: Image.fromarray(np.stack([0 * grey + 255, grey], axis=-1)),
    ],
    ids=["grey", "dark on white", "16 bits", "dark on transparent", "white on transparent"],
)
def test_directory_names_are_labels(tmp_path, sample_digits, make_image):
    for index, (image, label) in enumerate(
        zip(sample_digits.images, sample_digits.labels, strict=True)
    ):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        make_image(image).save(tmp_path / str(label) / f"{index:02}.PNG")
    (tmp_path / "0" / "._00.PNG").write_bytes(b"from a Mac")
    (tmp_path / "0" / "Thumbs.db").write_bytes(b"from Windows")
    assert_same_images(load_images(tmp_path), sample_digits)
    assert_same_images(load_images(tmp_path, ExampleOptions(limit=10)), sample_digits[:10])


def test_image_files_of_different_sizes_are_loaded(tmp_path):
    for name, size in (("cat", (300, 200)), ("dog", (20, 40))):
        (tmp_path / "train" / name).mkdir(parents=True)
        Image.radial_gradient("L").resize(size).save(tmp_path / "train" / name / "a.jpg")
    images = load_images(tmp_path)
    assert images.labels.tolist() == ["cat", "dog"]
    assert images.shapes.tolist() == [[85, 128], [40, 20]]
    assert images.map_images(lambda s: s[:, s.shape[1] // 2, s.shape[2] // 2]).min() > 200


def test_mnist_download_is_verified_and_cached(
    idx_directory, tmp_path_factory, monkeypatch, sample_digits
):
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=idx_directory)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    checksums = {
        f.name: f"md5:{hashlib.md5(f.read_bytes()).hexdigest()}" for f in idx_directory.iterdir()
    }
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("pooch.os_cache", lambda _: cache)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(mnist, "URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(mnist, "CHECKSUMS", dict.fromkeys(checksums, "md5:0"))
    with pytest.raises(DataError, match="checksum"):
        mnist.fetch_mnist()
    monkeypatch.setattr(mnist, "CHECKSUMS", checksums)
    mnist.fetch_mnist()
    server.shutdown()
    server.server_close()
    assert_same_images(load_images(mnist.fetch_mnist()), sample_digits)


def test_noisy_background_becomes_black(sample_digits):
    rng = np.random.default_rng(0)
    foreground = np.pad(sample_digits.images, ((0, 0), (3, 20), (14, 9)))
    background = rng.uniform(200, 240, (len(foreground), 1, 1)) + rng.normal(0, 2, foreground.shape)
    grey = convert_to_grey(background - 0.7 * foreground)
    assert not grey[foreground == 0].any()
    assert grey[foreground > 200].min() > 128


def test_hot_pixel_does_not_change_other_levels(sample_digits):
    counts = sample_digits.images.astype(np.uint16)
    counts[3, 0, 0] = 1023
    assert np.argwhere(convert_to_grey(counts) != sample_digits.images).tolist() == [[3, 0, 0]]


def test_class_named_train_is_not_a_split(tmp_path, sample_digits):
    names = ["bus/2.png", "train/old/1.png", "bus/10.png"]
    for name, image in zip(names, sample_digits.images, strict=False):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / name)
    images = load_images(tmp_path)
    assert images.labels.tolist() == ["bus", "train", "bus"]
    assert images.files.tolist() == [(tmp_path / name).as_posix() for name in names]
    Image.fromarray(sample_digits.images[0]).save(tmp_path / "stray.png")
    with pytest.raises(DataError, match="stray"):
        load_images(tmp_path)


def test_split_option_must_match_the_file_name(idx_directory):
    with pytest.raises(DataError, match="named as train"):
        load_images(idx_directory / "train-images-idx3-ubyte", ExampleOptions(split="test"))
    (idx_directory / "train-images-idx3-ubyte").rename(idx_directory / "t10k-images-idx3-ubyte")
    with pytest.raises(DataError, match="named as test"):
        load_images(idx_directory / "t10k-images-idx3-ubyte", ExampleOptions(split="train"))


def test_pixel_dataframe_equals_image_array(digits):
    frame = pd.DataFrame(digits.images[:9].reshape(9, -1)).add_prefix("pixel")
    frame = frame.assign(label=digits.labels[:9]).reset_index().sort_index(axis=1)
    actual = load_images(frame.convert_dtypes())
    np.testing.assert_array_equal(actual.images, load_images(digits.images[:9]).images)
    np.testing.assert_array_equal(actual.labels, digits.labels[:9])


def test_list_of_images_keeps_each_size(digits):
    images = [np.pad(image, index) for index, image in enumerate(digits.images[:4])]
    actual = load_images((images, list("aabb")), ExampleOptions(limit=2))
    assert (actual.labels.tolist(), actual.shapes.tolist()) == (["a", "b"], [[8, 8], [12, 12]])
    np.testing.assert_array_equal(actual.images[1], load_images(images[2:3]).images[0])
