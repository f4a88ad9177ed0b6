"""Rounded copies of the training data are excluded from scores, and new data is not."""

from dataclasses import replace

import numpy as np
import pytest

import rclab_hw
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.tasks.benchmarks import mackey_glass
from rclab_hw.tasks.forecasting import frame_series
from tests.tasks.forecasting.support import (
    DESIGN,
    predict_values,
    train_model,
)

RNG = np.random.default_rng(0)
SERIES = {
    "chaos": mackey_glass(4000),
    "noise": RNG.normal(size=4000),
    "walk": RNG.normal(size=4000).cumsum(),
    "sparse": RNG.exponential(size=4000) * (RNG.random(4000) < 0.2),
    "two levels": RNG.choice([0.1, 0.3], 4000),
}
VALUES = SERIES["chaos"][:1200]
ROUNDINGS = {
    "float32": lambda values: values.astype(np.float32),
    "4 decimals": lambda values: values.round(4),
    "2 decimals in float32": lambda values: values.round(2).astype(np.float32),
    "3 digits": lambda values: np.char.mod("%.3g", values).astype(float),
}


@pytest.mark.parametrize("name", SERIES)
def test_predict_excludes_rounded_training_rows_but_not_new_data(name, tmp_path):
    values, new_values = np.split(SERIES[name], [1200])
    train_model(values).save(tmp_path / "model.h5")
    model = rclab_hw.load_model(tmp_path / "model.h5")
    for rounding, round_values in ROUNDINGS.items():
        assert predict_values(model, round_values(values)).report["scored_steps"] == 300, rounding
        assert predict_values(model, round_values(new_values)).report["scored_steps"] == 2699, (
            rounding
        )


def test_slice_of_rounded_copy_is_detected_at_any_offset():
    model, new_values = train_model(VALUES), SERIES["chaos"][-500:]
    assert predict_values(model, VALUES[333:700].round(3)).report["scored_steps"] == 0
    assert (
        predict_values(model, np.r_[new_values, VALUES.round(3)]).report["scored_steps"]
        == 400 + 300
    )


def test_model_trained_on_rounded_copy_detects_original():
    assert predict_values(train_model(VALUES.round(2)), VALUES).report["scored_steps"] == 300


def test_duplicate_detection_requires_all_columns_to_match():
    values = np.random.default_rng(1).normal(size=(1200, 3))
    model = train_model(values, design=preset_design(nodes=20, inputs=3))
    assert predict_values(model, values.round(2)).report["scored_steps"] == 300
    assert predict_values(model, values.round(2) * [1, 1, -1]).report["scored_steps"] == 1099


def test_rounded_copy_of_a_short_series_is_recognised():
    values = SERIES["walk"][:40]
    assert predict_values(train_model(values), values.round(2)).report["scored_steps"] == 10


def test_searched_design_excludes_rounded_copy_from_test_split(tmp_path):
    rclab_hw.search(DESIGN, VALUES, rounds=0).design.save(tmp_path / "best.json")
    design = rclab_hw.load_design(tmp_path / "best.json")
    series = frame_series(design, VALUES.astype(np.float32), train_fraction=0.5)
    assert series.preprocessor.split.first_test_step == 899


def test_model_and_design_without_excerpts_recognise_exact_copies():
    design = rclab_hw.search(DESIGN, VALUES, rounds=0).design
    older_fields = {key: value for key, value in design.searched.items() if key != "excerpts"}
    older_design = design.replace(searched=older_fields)
    series = frame_series(older_design, VALUES, train_fraction=0.5)
    assert series.preprocessor.split.first_test_step == 899
    assert (
        predict_values(replace(train_model(VALUES), excerpts=None), VALUES).report["scored_steps"]
        == 300
    )
