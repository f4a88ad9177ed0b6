"""Export writes a core that is about as accurate as its model, or reports the cause."""

import re

import numpy as np
import pytest

import rclab_hw
from rclab_hw.errors import DesignError, UsageError
from tests.export.support import WAVE, compute_core_forecasts, run_testbench, train_model

STEPS = np.arange(2000)
NOISE = np.random.default_rng(0).normal(0, 1, len(STEPS))
EXPONENTIAL = np.exp(STEPS / 300) * (1 + 0.2 * np.sin(STEPS / 5)) + 0.02 * NOISE


def generate_logistic_map():
    values = [0.3]
    for _ in STEPS[1:]:
        values.append(3.9 * values[-1] * (1 - values[-1]))
    return np.array(values)


def train_ring(tmp_path, data, input_count=1, **options):
    design = rclab_hw.design("ring", nodes=30, inputs=input_count)
    return train_model(tmp_path / "run.h5", data, design, **options)


def measure_error_ratio(model, directory, values):
    """The test RMSE of one-step forecasts by the manual's recipe, over the model's."""
    forecasts, _ = compute_core_forecasts(directory, model.design, values[:, None])
    errors = (forecasts[:-1, 0] - values[1:])[model.preprocessor.split.first_test_step :]
    return np.sqrt(np.mean(errors**2)) / model.report["rmse"]


def assert_rejected(model, directory, pattern, **options):
    """Return the message, after checking that the ratio that it suggests is accepted."""
    with pytest.raises(DesignError, match=pattern) as raised:
        rclab_hw.export(model, directory, **options)
    assert not directory.exists()
    ratio = float(re.search(r"max_error_ratio=([\d.]+)", str(raised.value))[1])
    rclab_hw.export(model, directory.with_name("accepted"), max_error_ratio=ratio, **options)
    return str(raised.value)


@pytest.mark.parametrize("difference", [True, False])
def test_filter_core_covers_exponential_inputs(difference, tmp_path):
    model = train_ring(tmp_path, EXPONENTIAL, difference=difference)
    assert model.report["saturated"] > 100
    report = rclab_hw.export(model, tmp_path / "core")
    assert measure_error_ratio(model, tmp_path / "core", EXPONENTIAL) < 1.05
    assert "range is wider" in report["contents"]


def test_single_outlier_does_not_reduce_input_resolution(tmp_path):
    model = train_ring(tmp_path, np.sin(STEPS / 7) + 0.1 * NOISE + 1e4 * (STEPS == 1800))
    rclab_hw.export(model, tmp_path / "core")
    _, numbers = compute_core_forecasts(tmp_path / "core", model.design, NOISE[:, None])
    assert (numbers["nodes"], tuple(numbers["steps"])) == (0, model.preprocessor.steps)


def test_fallback_filter_replaces_saturated_ring(tmp_path):
    inputs = NOISE * np.where(STEPS < 1500, 1, 30)
    targets = inputs + 0.5 * np.roll(inputs, 1) + 0.5 * np.tanh(2 * inputs)
    table = {"u": inputs, "y": targets}
    model = train_ring(tmp_path, table, column="u", target="y", horizon=0)
    assert model.report["reservoir_used"] and model.report["steps_by_baseline"] > 400
    report = rclab_hw.export(model, tmp_path / "core")
    forecasts, _ = compute_core_forecasts(tmp_path / "core", model.design, inputs[:, None])
    errors = (forecasts[:, 0] - targets)[model.preprocessor.split.first_test_step :]
    assert np.sqrt(np.mean(errors**2)) < 1.05 * model.report["rmse"]
    assert "fallback" in report["contents"]
    assert "PASS" in run_testbench(tmp_path / "core").stdout


def test_unfixable_saturation_error_names_range(tmp_path):
    values = generate_logistic_map() + 3 * (STEPS > 1700)
    model = train_ring(tmp_path, {"volts": values})
    pattern = re.escape(f"volts spans {values.min():.4g} to {values.max():.4g}")
    assert_rejected(model, tmp_path / "core", pattern)


def test_baseline_switching_error_names_step_count(tmp_path):
    values = np.where(STEPS > 1600, 0.5 + 0.3 * np.sin(STEPS / 9), generate_logistic_map())
    model = train_ring(tmp_path, values)
    pattern = f"switches to a baseline at {model.report['steps_by_baseline']} steps"
    assert_rejected(model, tmp_path / "core", pattern)


def test_missing_target_history_error_names_target(tmp_path):
    table = {"u": NOISE, "y": np.sin(STEPS / 7) + 0.1 * np.roll(NOISE, 1)}
    model = train_ring(tmp_path, table, column="u", target="y")
    assert_rejected(model, tmp_path / "core", "reads the past of y")


def test_narrow_weights_error_names_sufficient_width(tmp_path):
    design = rclab_hw.design("ring", nodes=20, v=0.5)
    model = train_model(tmp_path / "run.h5", WAVE, design, direct=False)
    message = assert_rejected(model, tmp_path / "core", "weight_bits=4` is too few", weight_bits=4)
    weight_bits = int(re.search(r"Use `weight_bits=(\d+)", message)[1])
    rclab_hw.export(model, tmp_path / "core", weight_bits=weight_bits)
    assert measure_error_ratio(model, tmp_path / "core", WAVE) <= 1.25
    with pytest.raises(DesignError):
        rclab_hw.export(model, tmp_path / "narrower", weight_bits=weight_bits - 1)


def test_error_ratio_is_checked_per_output_regardless_of_scale(tmp_path):
    unpredictable = 1e6 * np.random.default_rng(1).normal(0, 1, len(STEPS))
    table = {
        "u": NOISE,
        "large": unpredictable,
        "y": np.sin(STEPS / 7) + 0.01 * unpredictable / 1e6,
    }
    model = train_ring(tmp_path, table, column="u", target=["large", "y"])
    assert_rejected(model, tmp_path / "core", "reads the past of large, y")


def test_untestable_core_is_rejected_without_run(tmp_path):
    model = train_ring(tmp_path, EXPONENTIAL)
    (tmp_path / "run.h5").unlink()
    with pytest.raises(UsageError, match="Pass it with `run`"):
        rclab_hw.export(model, tmp_path / "core")
    assert not (tmp_path / "core").exists()


def test_exact_model_is_exported_at_input_resolution(tmp_path):
    model = train_ring(tmp_path, np.sin(STEPS / 7))
    assert model.report["nmse"] < 1e-15 < rclab_hw.export(model, tmp_path / "core")["nmse"] < 1e-8


def test_last_value_model_exports_core_without_ring(tmp_path):
    values = NOISE.cumsum()
    model = train_ring(tmp_path, values, difference=True)
    assert not model.report["reservoir_used"]
    assert "the core has none" in rclab_hw.export(model, tmp_path / "core")["contents"]
    assert measure_error_ratio(model, tmp_path / "core", values) < 1.02
