"""A reservoir kind and a readout from another package work in every interface."""

import json

import numpy as np
import pytest

import rclab_hw
from rclab_hw.errors import DesignError, UsageError
from rclab_hw.readout.regression.solvers import READOUTS
from rclab_hw.reservoirs import KINDS
from rclab_hw.sweep import load_results
from rclab_hw.workflows.ring_search import save_surface
from tests.plugins import example_plugin
from tests.plugins.installation import PLUGIN_PATH, install_plugin

SWEEP = """
name = "Delay line"
reservoir = "delay"
device = "mock://"
[data]
path = "henon.txt"
[analyses.train]
solver = "tsvd"
[[points]]
taps = [1, 2]
"""


def generate_henon_series(step_count):
    """Return a series whose next value is exactly quadratic in its last two."""
    values = [0.1, 0.1]
    while len(values) < step_count:
        values.append(1 - 1.4 * values[-1] ** 2 + 0.3 * values[-2])
    return np.array(values)


SERIES = generate_henon_series(1000)


@pytest.fixture
def registered_plugin(monkeypatch):
    monkeypatch.setitem(KINDS._entries, "delay", example_plugin.BACKEND)
    monkeypatch.setitem(READOUTS._entries, "tsvd", example_plugin.TruncatedSvdReadout)


@pytest.fixture
def installed_plugin(tmp_path, monkeypatch):
    install_plugin(tmp_path / "site", monkeypatch)
    np.savetxt(tmp_path / "henon.txt", SERIES)


@pytest.fixture
def run_path(registered_plugin, tmp_path):
    design = rclab_hw.design("delay", taps=2)
    with rclab_hw.connect("mock://", design) as device:
        rclab_hw.acquire(device, rclab_hw.load_stimulus(design, SERIES), tmp_path / "run.h5")
    return tmp_path / "run.h5"


def test_plugin_is_under_150_lines():
    assert len(PLUGIN_PATH.read_text().splitlines()) < 150


def test_api_trains_saves_and_predicts_with_plugin(run_path, tmp_path):
    rclab_hw.train(run_path, solver="tsvd").save(tmp_path / "model.h5")
    model = rclab_hw.load_model(tmp_path / "model.h5")
    assert (model.design.taps, model.report["solver"]) == (2, "tsvd")
    assert model.report["nmse"] < 1e-4
    prediction = rclab_hw.predict(model, SERIES[:-3], "mock://", free_run=3)
    np.testing.assert_allclose(prediction.columns["predicted"], SERIES[-3:], atol=0.05)


def test_fit_uses_plugin_readout(registered_plugin):
    # The second feature is the target, but its variance is below the readout's cut-off.
    noise = np.random.default_rng(0).normal(size=len(SERIES))
    states = np.column_stack([noise, 1e-5 * np.roll(SERIES, -1)])
    assert rclab_hw.fit(states, SERIES, solver="ols").report["nmse"] < 1e-6
    assert rclab_hw.fit(states, SERIES, solver="tsvd").report["nmse"] > 0.9


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"r": 0.5}, DesignError, "'r' is unknown; .*taps"),
        ({"taps": "many"}, DesignError, "taps: .*many"),
        ({"preset": "large"}, UsageError, "expected one of default"),
    ],
    ids=["unknown_option", "wrong_type", "unknown_preset"],
)
def test_design_rejects_invalid_plugin_options(registered_plugin, options, error_type, message):
    with pytest.raises(error_type, match=message):
        rclab_hw.design("delay", **options)


def test_unsupported_jobs_raise_usage_error_naming_the_interface(run_path, tmp_path):
    model = rclab_hw.train(run_path)
    with pytest.raises(UsageError, match=r"'delay' .* SupportsSearch"):
        rclab_hw.search(model.design, SERIES)
    with pytest.raises(UsageError, match=r"'delay' .* SupportsClosedLoop"):
        rclab_hw.train(run_path, free_run=5)
    with pytest.raises(UsageError, match=r"'delay' .* SupportsExport"):
        rclab_hw.export(model, tmp_path / "core")
    with pytest.raises(UsageError, match=r"'delay' .* create_gateware"):
        rclab_hw.build(model.design, tmp_path / "project", compile=False)


def test_optional_protocols_enable_search_and_closed_loop_training(run_path, tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS._entries, "delay", example_plugin.ExtendedDelayBackend())
    result = rclab_hw.search(rclab_hw.design("delay", taps=1), SERIES)
    assert result.report["validation_nmse"] < 1e-4 < result.report["validation_nmse_before"]
    save_surface(result, tmp_path / "surface.png")
    assert rclab_hw.train(run_path, free_run=5).report["valid_steps"] == 5


def test_cli_derives_flags_from_plugin_options(installed_plugin, rclab):
    assert "A delay line and its squares." in rclab("design", "--help").stdout
    assert "The length of the delay line." in rclab("design", "delay", "--help").stdout
    result = rclab("design", "delay", "--taps", 3, "-o", "d.json", "--json")
    assert json.loads(result.stdout)["taps"] == 3
    rclab("acquire", "d.json", "--data", "henon.txt", "--device", "mock://", "-o", "run.h5")
    result = rclab("train", "run.h5", "--solver", "tsvd", "-o", "model.h5", "--json")
    report = json.loads(result.stdout)
    assert report["solver"] == "tsvd"
    assert report["nmse"] < 1e-3


def test_sweep_varies_plugin_options(installed_plugin, rclab, tmp_path):
    (tmp_path / "sweep.toml").write_text(SWEEP)
    rclab("sweep", "run", "sweep.toml", "-o", "results", "--workers", 1)
    results = load_results(tmp_path / "results").sort_values("taps")
    assert set(results["train.solver"]) == {"tsvd"}
    one_tap_nmse, two_tap_nmse = results["train.nmse"]
    assert two_tap_nmse < 1e-4 < one_tap_nmse
