import numpy as np
import pytest

from rclab_hw import Stimulus, connect
from tests.runs.support import JITTER_FREE_URL


@pytest.fixture(scope="session")
def stimulus(tiny_inputs):
    return Stimulus(tiny_inputs, {"labels": np.arange(len(tiny_inputs))})


@pytest.fixture(scope="session")
def expected_columns(tiny_design, tiny_inputs):
    with connect(JITTER_FREE_URL, tiny_design) as device:
        return {"states": device.record(tiny_inputs), "inputs": tiny_inputs}
