"""Fetching the MNIST database (LeCun, Cortes and Burges)."""

from pathlib import Path

import pooch

from rclab_hw.errors import DataError
from rclab_hw.support.wording import option

URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
CHECKSUMS = {
    "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
}


def fetch_mnist() -> Path:
    """Return the cache directory of MNIST's IDX files, downloading any that are missing."""
    cache = pooch.create(pooch.os_cache("rclab") / "mnist", URL, registry=CHECKSUMS)
    try:
        for name in CHECKSUMS:
            cache.fetch(name)
    except (OSError, ValueError) as error:
        reason = (
            "its checksum does not match" if isinstance(error, ValueError) else type(error).__name__
        )
        raise DataError(
            f"Cannot download MNIST from {URL} ({reason}). "
            f"Pass a directory of its IDX files with {option('data')}."
        ) from error
    return Path(cache.abspath)
