"""Data and helpers that the forecasting tests share."""

import numpy as np
import pandas as pd

import rclab_hw
from rclab_hw.reservoirs.capabilities import search_design
from rclab_hw.reservoirs.ring.model import RingModel
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.tasks.benchmarks import mackey_glass
from rclab_hw.tasks.forecasting import frame_series
from rclab_hw.tasks.forecasting.task import create_series_objective
from rclab_hw.tasks.forecasting.training import fit_model

DESIGN = preset_design(nodes=40)
VOLTS = 5000 + 300 * mackey_glass(1200)


def train_model(values, targets=None, design=DESIGN, **options):
    series = frame_series(design, values, targets, **options)
    states = RingModel(design).run(series.inputs[:])
    return fit_model(design, series, states).score_test_part(series, states)


def predict_values(model, values, url="mock://", **options):
    with rclab_hw.connect(url, model.design) as device:
        return model.predict_series(device, values, **options)


def record_run(path, values):
    with rclab_hw.connect("mock://", DESIGN) as device:
        rclab_hw.acquire(device, frame_series(DESIGN, values).to_stimulus(), path)
    return path


def find_best_design(values, free_run=0, rounds=0):
    objective = create_series_objective(DESIGN, frame_series(DESIGN, values), free_run)
    return search_design(DESIGN, objective, rounds=rounds).design


def add_dates(table, start="2022-03-01", freq="D"):
    return table.set_axis(pd.date_range(start, periods=len(table), freq=freq))


def compute_rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))
