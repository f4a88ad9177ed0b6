"""Grouping by signatures, against the known origin of each example."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from rclab_hw.data.images import ImageDataset
from rclab_hw.data.sequences import load_sequences
from rclab_hw.preprocessing.image_signatures import compute_signatures
from rclab_hw.preprocessing.sequence_identifiers import SequenceIdentifiers
from rclab_hw.readout.classification.duplicates import group_duplicates

RNG = np.random.default_rng(0)
SQUARE_WAVE = np.tile([-1.0, -1.0, 1.0, 1.0], 10)
DISTINCT_SEQUENCES = {
    "one_hot": np.eye(60),
    "integers_that_differ_once": RNG.integers(11, 90, 500) + np.eye(60, 500),
    "bits_that_differ_once": (RNG.integers(2, size=500) + np.eye(60, 500)) % 2,
    "large_offset": 1e9 + RNG.normal(size=(60, 40)),
    "tiny_amplitude": 1e-12 * RNG.normal(size=(60, 40)),
    "low_noise": SQUARE_WAVE + 1e-3 * RNG.normal(size=(60, 40)),
    "constants": np.arange(60.0)[:, None].repeat(40, axis=1),
}


def group_sequences(sequences, channel_count=1):
    sequence_set = load_sequences(list(sequences), channel_count)
    return SequenceIdentifiers.from_sequences(sequence_set).compute_groups()


@pytest.mark.parametrize("name", DISTINCT_SEQUENCES)
def test_distinct_sequences_are_not_merged(name):
    assert len(set(group_sequences(DISTINCT_SEQUENCES[name]))) == 60


def test_integer_template_does_not_merge_its_noisy_instances():
    instances = SQUARE_WAVE + np.random.default_rng(1).normal(0, 0.1, (60, 40))
    assert len(set(group_sequences([SQUARE_WAVE, *instances])[1:])) == 60


@pytest.mark.parametrize("seed", range(12))
def test_duplicate_groups_match_source_sequences_at_any_scale_and_length(seed):
    rng = np.random.default_rng(seed)
    exponent, channel_count = int(rng.integers(-6, 7)), int(rng.integers(1, 4))
    shapes = [(length, channel_count) for length in rng.choice([20, 21, 300, 5000], 12)]
    # With 4 digits, a tenth of the values lie exactly on a boundary of the next rounding.
    originals = [(10.0**exponent * rng.normal(size=shape)).round(3 - exponent) for shape in shapes]
    copies = [values.round(decimals - exponent) for decimals in (2, 1) for values in originals]
    copies += [values.astype(np.float32) for values in originals]
    groups = group_sequences(originals + copies, channel_count).reshape(4, 12)
    assert len(set(groups[0])) == 12
    assert (groups == groups[0]).all()


@pytest.mark.parametrize("keeps_brightness", [False, True])
def test_duplicate_groups_match_source_digits(keeps_brightness):
    originals = load_digits().images / 16
    stack = np.concatenate([originals, originals.round(2), originals.round(1)])
    images = ImageDataset.from_arrays(stack, keep_brightness=keeps_brightness).images
    signatures = compute_signatures(images, keeps_brightness)
    groups = group_duplicates(np.arange(len(images)), signatures).reshape(3, -1)
    assert (groups == np.arange(len(originals))).all()


def test_uniform_images_of_adjacent_levels_are_not_merged():
    images = np.arange(256, dtype=np.uint8)[:, None, None] + np.zeros((8, 8), np.uint8)
    signatures = compute_signatures(images, keeps_brightness=True)
    assert len(set(group_duplicates(np.arange(256), signatures))) == 256


def test_image_with_ten_levels_matches_its_copy_with_one_decimal():
    originals = (load_digits().images[:100] * 9 / 16).round() / 9
    images = ImageDataset.from_arrays(np.concatenate([originals, originals.round(1)])).images
    groups = group_duplicates(np.arange(200), compute_signatures(images, keeps_brightness=False))
    assert (groups.reshape(2, -1) == np.arange(100)).all()
