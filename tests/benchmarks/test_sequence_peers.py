"""MiniRocket runs in a separate Python. These tests replace aeon with a stub."""

import sys

import pytest

from rclab_hw.benchmarks.sequences import AEON_PYTHON
from rclab_hw.benchmarks.suites import run_suites
from rclab_hw.errors import ToolError

STUB_CLASSIFIER_SOURCE = """
class MiniRocketClassifier:
    def __init__(self, n_jobs, random_state): ...
    def fit(self, X, y):
        self.first = y[:1]
        return self
    def predict(self, X):
        return self.first.repeat(len(X))
"""


def test_aeon_variable_adds_a_minirocket_row(tmp_path, monkeypatch):
    (package := tmp_path / "aeon" / "classification").mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    (package / "convolution_based.py").write_text(STUB_CLASSIFIER_SOURCE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv(AEON_PYTHON, sys.executable)
    reservoirpy_row, minirocket_row = run_suites(["sequences"], quick=True)
    assert (minirocket_row.work, minirocket_row.value) == (
        reservoirpy_row.work,
        reservoirpy_row.value,
    )
    assert minirocket_row.peer == "aeon's MiniRocket, 33.3% accuracy"


def test_invalid_aeon_python_is_named_in_the_error(tmp_path, monkeypatch):
    monkeypatch.setenv(AEON_PYTHON, str(tmp_path / "nowhere"))
    with pytest.raises(ToolError, match=f"nowhere cannot run MiniRocket. Set {AEON_PYTHON}"):
        list(run_suites(["sequences"], quick=True))
