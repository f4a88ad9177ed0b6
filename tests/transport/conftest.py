import sys

import pytest


@pytest.fixture(autouse=True)
def switch_interval_is_restored():
    before_s = sys.getswitchinterval()
    yield
    assert sys.getswitchinterval() == pytest.approx(before_s, abs=2e-6)
