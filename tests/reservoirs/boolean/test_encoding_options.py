import numpy as np
import pytest

import rclab_hw
from rclab_hw.errors import RclabError


@pytest.mark.parametrize("preset", ["paper", "small", "large"])
def test_image_frame_preserves_brightness(preset):
    greys = np.repeat([40, 100, 160, 220], 10)
    photographs = greys[:, None, None] + np.random.default_rng(0).integers(-5, 6, (40, 12, 12))
    design = rclab_hw.design("boolean", preset, nodes=64, frame="image")
    inputs = rclab_hw.load_stimulus(design, (photographs, greys)).inputs
    set_fractions = np.unpackbits(inputs).reshape(4, -1).mean(axis=1)
    assert set_fractions == pytest.approx([0, 1 / 3, 2 / 3, 1], abs=0.05)


def test_changing_thresholds_preserves_cells_and_identity():
    plain, greys = (rclab_hw.design("boolean", "small", threshold=t) for t in (None, [50, 150]))
    assert np.array_equal(np.array(greys.encoding.placement) % 256, plain.encoding.placement)
    assert greys.identity == plain.identity
    with pytest.raises(RclabError, match="'ink', 'image' or 'moments'"):
        rclab_hw.design("boolean", frame="photo")


def test_cli_sets_frame_and_thresholds(rclab, tmp_path):
    rclab("design", "boolean", "--frame", "image", "--threshold", 9, "--threshold", 99, "-o", "d")
    encoding = rclab_hw.load_design(tmp_path / "d").encoding
    assert (encoding.frame, encoding.thresholds) == ("image", (9, 99))
