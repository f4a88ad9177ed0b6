"""Scoring a model's free run on held-out steps of the series."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rclab_hw.preprocessing.series import Series
from rclab_hw.preprocessing.series_columns import label_columns
from rclab_hw.runs.model import add_caution
from rclab_hw.tasks.forecasting.free_run.prediction import FreeRunPrediction
from rclab_hw.tasks.forecasting.free_run.scores import MAX_SCORED_STEPS, GroundTruth
from rclab_hw.tasks.forecasting.target_dates import TargetDates

RunFree = Callable[[Series, int], FreeRunPrediction]


def evaluate_free_run(
    run_free: RunFree,
    series: Series,
    step_count: int,
    extended: Series,
    trained_spans: Sequence[range],
    washout: int,
) -> FreeRunPrediction:
    """Run free for `step_count` steps past the end of `series`, and add scores and dates.

    `extended` is `series` with any rows that follow it. If there are none, a second run over the
    last rows is scored. `trained_spans` are the steps of `extended` that training used.
    """
    length, prediction = len(series.inputs), run_free(series, step_count)
    segments = extended.segments
    segment_index = segments.find_indices(np.array(length - 1))
    washout_end = int(segments.starts[segment_index]) + washout
    min_start = max([washout_end, *(span.stop for span in trained_spans)]) + 1
    segment_stop = int(segments.stops[segment_index])

    if segment_stop > length and length < min_start:
        add_caution(prediction.report, "The following steps are training data, so are not scored.")
    elif segment_stop > length:
        span = range(length, min(segment_stop, length + step_count))
        prediction = _add_scores(prediction, prediction, extended, span)
        targets = np.full_like(prediction.future, np.nan)
        targets[: len(span)] = extended.input_values[span.start : span.stop]
        target_columns = label_columns("true", series.preprocessor.inputs, targets)
        prediction = replace(prediction, columns={**prediction.columns, **target_columns})
    elif span := range(max(length - min(step_count, MAX_SCORED_STEPS), min_start), length):
        scored_run = run_free(series.truncate_steps(span.start), len(span))
        prediction = _add_scores(prediction, scored_run, extended, span)

    if extended.dates_s is None:
        return prediction
    dates = TargetDates(extended.dates_s, segments).compute_dates(
        np.full(step_count, length - 1), np.arange(1, step_count + 1)
    )
    return replace(prediction, columns={**prediction.columns, "forecast_for": dates})


def _add_scores(
    prediction: FreeRunPrediction, scored_run: FreeRunPrediction, series: Series, span: range
) -> FreeRunPrediction:
    """Return `prediction` with the scores of `scored_run`, which predicts `span` of `series`."""
    truth, predicted_values = (
        GroundTruth.from_series(series, [span.start], len(span)),
        scored_run.future[: len(span)],
    )
    report = prediction.report | {"scored_from_step": span.start}
    report |= truth.build_report(truth.compute_errors(predicted_values[None]))
    return replace(prediction, report=report, scored=(predicted_values, truth.values[0]))
