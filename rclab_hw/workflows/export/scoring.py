"""Finding a model's training run, and scoring exported cores on it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.codegen.arithmetic import Core
from rclab_hw.errors import DataError, RclabError
from rclab_hw.preprocessing.series import SeriesPreprocessor
from rclab_hw.preprocessing.series_columns import compute_bounds
from rclab_hw.readout.regression.moments import Moments, Samples
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.runs import Run, open_run
from rclab_hw.runs.model import Report
from rclab_hw.support.files import StrPath
from rclab_hw.support.progress import Progress
from rclab_hw.support.rows import LazyRows, Rows
from rclab_hw.tasks.forecasting.model import ForecastModel, read_recorded_series

_SCORES = (
    "scored_steps", "nmse", "rmse", "mae", "baseline_nmse", "baseline_rmse", "baseline_mae",
    "nonlinear_baseline_nmse", "persistence_rmse", "outputs", "verdict", "caution",
)  # fmt: skip
_RESOLUTION = 1e-4
"""Of a signal's RMS: about two counts of a 16-bit input."""
_MIN_RMSE = 1e-150


@contextmanager
def open_training_run(
    model: ForecastModel, source: Run | StrPath | None, model_directory: Path
) -> Iterator[Run | None]:
    """Open `source`, or else the model's run at its stored path or in `model_directory`."""
    if source is None and model.run_path:
        candidate_paths = model.run_path, model_directory / model.run_path.name
        source = next(
            (path for path in candidate_paths if _is_training_run_file(model, path)), None
        )
    if source is None:
        yield None
        return
    with nullcontext(source) if isinstance(source, Run) else open_run(source) as run:
        if not _is_training_run(model, run):
            raise DataError(
                f"{run.path} does not match the model's design, input scaling or train/test split. "
                "Pass the model's training run."
            )
        yield run


def get_stored_score(model: ForecastModel) -> Report:
    """Return the model's stored metrics, for a core that is identical to its readout."""
    score = {name: model.report[name] for name in _SCORES if name in model.report}
    return score | _rename_model_errors(model.report)


class CoreScorer:
    """Scores cores against their model, on the run that trained it."""

    def __init__(self, model: ForecastModel, run: Run, progress: Progress) -> None:
        self.model, self._run, self._progress = model, run, progress
        self._series = series = read_recorded_series(run)
        self._input_values = model.preprocessor.compute_input_signal(
            series.observed, series.segments
        )
        self._test_scorer = model.create_test_scorer(series)
        self.model_score = model.score_test_part(
            series, run.states, progress, self._test_scorer
        ).report
        self.input_bounds = compute_bounds(self._input_values, range(len(run)))
        """(2, inputs): the lowest and highest value, or change, in the whole run."""
        limits = np.array([[-FULL_SCALE], [FULL_SCALE - 1]])
        self.scaled_bounds = limits * model.preprocessor.steps + model.preprocessor.centres
        """(2, inputs): the range that the model's scaling can encode."""
        counts = model.preprocessor.scale_to_counts(self.input_bounds)
        self.saturated_inputs = ((counts < limits[0]) | (counts > limits[1])).any(axis=0)

    def score_core(self, core: Core, preprocessor: SeriesPreprocessor) -> Report:
        """Return the test errors of the core's decoded outputs, and those of the model."""
        features = self._get_features(core, preprocessor)

        def predict_rows(rows: slice) -> Array:
            levels = self._series.input_values[rows]
            return core.readout.predict(features[rows]) + levels @ core.level_gains

        score = self._test_scorer.score(predict_rows, self._progress)
        return score | _rename_model_errors(self.model_score)

    def compute_error_ratio(self, score: Report) -> float:
        """Return the maximum core-to-model RMSE ratio over the outputs, or 0 with no scores."""
        if not score["scored_steps"]:
            return 0.0
        pairs = zip(_split_outputs(score), _split_outputs(self.model_score), strict=True)
        return max(
            0.0
            if self._is_negligible(core_errors)
            else float(core_errors["rmse"] / max(model_errors["rmse"], _MIN_RMSE))
            for core_errors, model_errors in pairs
        )

    def compute_training_moments(self, core: Core, preprocessor: SeriesPreprocessor) -> Moments:
        targets, span = self._series.get_training_targets(self.model.washout)
        return Samples(self._get_features(core, preprocessor), targets, span).compute_moments()

    def _is_negligible(self, errors: Report) -> bool:
        """Return whether `errors` are within the quantization error of 16-bit inputs."""
        if self.saturated_inputs.any():
            return False
        # A trend inflates the variance that the NMSE is divided by.
        if self.model.preprocessor.differenced and "persistence_rmse" in errors:
            return bool(errors["rmse"] <= _RESOLUTION * errors["persistence_rmse"])
        return bool(errors["nmse"] <= _RESOLUTION**2)

    def _get_features(self, core: Core, preprocessor: SeriesPreprocessor) -> Rows:
        def read_features(start: int, stop: int) -> Array:
            samples = preprocessor.encode(self._input_values[max(start - core.taps, 0) : stop])
            return core.compute_features(self._run.states[start:stop], samples)

        return LazyRows(len(self._run), read_features)


def _split_outputs(score: Report) -> list[Report]:
    return list(score["outputs"].values()) if "outputs" in score else [score]


def _rename_model_errors(score: Report) -> Report:
    return {"model_nmse": score.get("nmse"), "model_rmse": score.get("rmse")}


def _is_training_run(model: ForecastModel, run: Run) -> bool:
    return (
        run.design == model.design and read_recorded_series(run).preprocessor == model.preprocessor
    )


def _is_training_run_file(model: ForecastModel, path: Path) -> bool:
    """Return whether `path` still contains the training run of `model`."""
    try:
        with open_run(path) as run:
            return _is_training_run(model, run)
    except RclabError:
        return False
