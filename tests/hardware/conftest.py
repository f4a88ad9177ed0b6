"""RCLAB_BOARD=URL pytest tests/hardware, with a design from tests/contract flashed."""

import os

import pytest

from rclab_hw import connect
from rclab_hw.errors import DesignError
from tests.contract.reservoirs import RESERVOIRS


@pytest.fixture(scope="session")
def url():
    if not (url := os.environ.get("RCLAB_BOARD")):
        pytest.skip("needs a board: set RCLAB_BOARD to its URL")
    return url


@pytest.fixture(scope="session")
def reservoir(url):
    """The contract design that is loaded on the board."""
    for reservoir in RESERVOIRS.values():
        try:
            connect(url, reservoir.design).close()
        except DesignError:
            continue
        return reservoir
    pytest.fail("Build and flash one of the designs in tests/contract first.")


@pytest.fixture
def scale():
    return 3000
