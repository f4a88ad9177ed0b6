"""Fitting a readout to the states of an external reservoir."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.data.dataset import Break
from rclab_hw.data.options import Columns, Missing, SeriesOptions
from rclab_hw.data.series import SeriesData
from rclab_hw.preprocessing.series_columns import count_columns, generate_names, to_float_table
from rclab_hw.preprocessing.series_split import TRAIN_FRACTION, Segments, Split
from rclab_hw.readout.blas import limit_blas_threads
from rclab_hw.readout.regression import solvers
from rclab_hw.readout.regression.moments import Linear, Samples
from rclab_hw.runs.model import Report, add_caution
from rclab_hw.support.rows import Rows
from rclab_hw.tasks.forecasting.baseline_fitting import fit_baselines
from rclab_hw.tasks.forecasting.baselines import BaselineInputs
from rclab_hw.tasks.forecasting.filters import FOLD_COUNT
from rclab_hw.tasks.forecasting.scoring import HoldoutScorer
from rclab_hw.workflows.external import ExternalStates, validate_state_tables


@dataclass(frozen=True)
class StateFit:
    """A floating-point readout in the states' and targets' own units, and its test scores."""

    readout: Linear
    states: Sequence[str]
    """The name of each state."""
    report: Report

    def table(self) -> dict[str, ArrayLike]:
        """Return a row for each state and one for the intercept, and a column for each output."""
        rows = np.vstack([self.readout.weights, self.readout.intercepts])
        weights = dict(zip(self.report["predicts"], rows.T, strict=True))
        return {"state": [*self.states, "intercept"]} | weights


@limit_blas_threads()
def fit_states(
    states: Rows | ArrayLike,
    targets: Rows | ArrayLike,
    inputs: Rows | ArrayLike | None = None,
    *,
    horizon: int | list[int] = 1,
    train_fraction: float = TRAIN_FRACTION,
    washout: int | None = None,
    solver: str = "ridge",
    ridge: float | None = None,
    folds: int = FOLD_COUNT,
    state_names: Sequence[str] = (),
    target_names: Sequence[str] = (),
    breaks: tuple[Break, ...] = (),
) -> StateFit:
    """Map the states at step t to the targets at t + `horizon`, and score on the test split.

    The baseline is a linear filter of the reservoir's `inputs`, or else of earlier targets.
    """
    features, target_values = to_float_table(states), to_float_table(targets)
    input_values = target_values if inputs is None else to_float_table(inputs)
    validate_state_tables(features, target_values, input_values)
    step_count, node_count = len(features), count_columns(features)
    split = Split.from_fraction(step_count, train_fraction, horizon)
    segments = Segments(step_count, breaks)
    last_values = None
    if split.is_forecast:
        last_values = segments.shift_columns(target_values, [0] * len(split.horizons))
    # The baselines may read all of the reservoir's inputs, but only earlier values of a target.
    lag = max(1 - min(split.horizons), 0) if inputs is None else 0
    baseline_inputs = BaselineInputs(input_values, last_values, nvar_values=input_values, lag=lag)
    shifted_targets = segments.shift_columns(target_values, split.horizons)
    baseline = fit_baselines(baseline_inputs, shifted_targets, segments, split, node_count, washout)
    samples = Samples(features, baseline.targets, baseline.span)
    readout = solvers.fit(samples, solver, ridge=ridge, folds=folds)

    target_names = target_names or generate_names("target ", count_columns(target_values))
    outputs = split.format_output_names(target_names)
    predict_baselines = partial(baseline.baselines.predict, baseline_inputs)
    test_span = range(split.first_test_step, step_count)
    scorer = HoldoutScorer(outputs, baseline.targets, test_span, predict_baselines)
    report = {"source": "external", "steps": step_count, "nodes": node_count, "predicts": outputs}
    report |= segments.build_report() | readout.report
    report["baseline_taps"] = baseline.baselines.tap_count
    report |= scorer.score(lambda rows: readout.predict(features[rows]))
    return StateFit(readout.linear, state_names or generate_names("", node_count), report)


def fit(
    states: SeriesData,
    data: SeriesData,
    *,
    column: Columns = (),
    target: Columns = (),
    decimal: str | None = None,
    missing: Missing = None,
    time_column: Columns = (),
    ignore: Columns = (),
    horizon: int | list[int] | None = None,
    train_fraction: float | None = None,
    washout: int | None = None,
    solver: str | None = None,
    ridge: float | None = None,
    folds: int | None = None,
) -> StateFit:
    """Train and score a readout on the `states` (steps, nodes) of an external reservoir.

    `data` has a row for each step, with the inputs (`column`) and any `target`. Each is a path, a
    DataFrame or an array. The other options are those of `load_stimulus` and `train`.

    >>> signal = np.random.default_rng(0).normal(size=200)
    >>> states = {"lag1": np.roll(signal, 1) / 2, "lag2": np.roll(signal, 2) / 4}
    >>> fitted = fit(states, signal, horizon=-1)
    >>> fitted.states, fitted.readout.weights[:, 0].round(3) + 0
    (['lag1', 'lag2'], array([2., 0.]))
    """
    data_options = SeriesOptions(
        column=column, target=target, decimal=decimal, missing=missing, time_column=time_column,
        ignore=ignore,
    )  # fmt: skip
    external_states = ExternalStates.read(states, data, data_options)
    state_fit = fit_states(
        external_states.states,
        external_states.targets,
        external_states.inputs,
        horizon=1 if horizon is None else horizon,
        train_fraction=TRAIN_FRACTION if train_fraction is None else train_fraction,
        washout=washout,
        solver="ridge" if solver is None else solver,
        ridge=ridge,
        folds=FOLD_COUNT if folds is None else folds,
        state_names=external_states.state_names,
        target_names=external_states.schema.targets,
        breaks=external_states.breaks,
    )
    state_fit.report["schema"] = external_states.schema.to_dict()
    for caution in external_states.cautions:
        add_caution(state_fit.report, caution)
    return state_fit
