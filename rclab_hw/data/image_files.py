"""Image files, such as PNG and JPEG."""

from pathlib import Path

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.data.directories import is_visible
from rclab_hw.support.files import translate_read_errors

_SUFFIXES = {
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".pbm", ".ppm",
    ".webp",
}  # fmt: skip
_MAX_SIDE = 128


def is_image_file(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and is_visible(path)


def read_image_file(path: Path) -> Array:
    """Return grey levels (height, width) in the file's own range, shrunk to at most 128 a side."""
    from PIL import Image, ImageOps  # Every command that loads data calls `is_image_file`.

    with translate_read_errors(path, "an image"), Image.open(path) as source_image:
        image = ImageOps.exif_transpose(source_image)
        if image.has_transparency_data and not image.mode.startswith("I"):  # Not 16 bits.
            image = Image.fromarray(
                _flatten_transparency(np.asarray(image.convert("RGBA").convert("LA")))
            )
        grey = image.convert("F")
        grey.thumbnail((_MAX_SIDE, _MAX_SIDE), Image.Resampling.BOX)
        return np.asarray(grey)


def _flatten_transparency(grey_and_opacity: Array) -> Array:
    """Composite onto white, with opaque pixels as the foreground, whether dark or light."""
    grey, opacity = np.moveaxis(grey_and_opacity / 255, -1, 0)
    if opacity.min() < 0.5 and np.sum(opacity * (grey - 0.5)) > 0:
        grey = 1 - grey
    return np.asarray(np.rint(255 * (1 - opacity * (1 - grey))), np.uint8)
