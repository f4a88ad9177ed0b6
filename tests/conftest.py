import subprocess
import sys

import numpy as np
import pytest
from hypothesis import settings

from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.tasks.images import sample_digits

settings.register_profile("rclab", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("rclab")


@pytest.fixture(scope="session")
def digits():
    return sample_digits()


@pytest.fixture(scope="session")
def digits_file(digits, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "digits.npz"
    train, test = digits[:900], digits[900:1200]
    np.savez(
        path, x_train=train.images, y_train=train.labels, x_test=test.images, y_test=test.labels
    )
    return path


@pytest.fixture(scope="session")
def tiny_design():
    """Busy, with a node count that fills no byte exactly."""
    return random_network(13, 3, 0.5, samples=12, encoding={"size": 5}, loadable=True)


@pytest.fixture(scope="session")
def tiny_inputs(tiny_design):
    bits = np.random.default_rng(0).random((600, tiny_design.words, tiny_design.nodes)) < 0.5
    return np.packbits(bits, axis=-1, bitorder="little")


@pytest.fixture
def rclab(tmp_path):
    """Runs the command in an empty directory, as a user would."""

    def run(*arguments, succeeds=True, **options):
        command = [sys.executable, "-m", "rclab_hw", *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode == 0) == succeeds, result.stderr
        return result

    return run
