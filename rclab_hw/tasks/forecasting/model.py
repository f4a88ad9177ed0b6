"""A trained forecast model: prediction, free runs, and scoring on the test split."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array, Floats
from rclab_hw.data.options import SeriesOptions
from rclab_hw.data.schema import Schema
from rclab_hw.data.series import SeriesData
from rclab_hw.device.driver import Device
from rclab_hw.device.protocol import Configuration
from rclab_hw.errors import DataError
from rclab_hw.preprocessing.series import Series, SeriesPreprocessor
from rclab_hw.preprocessing.series_columns import compute_bounds, label_columns
from rclab_hw.reservoirs.base import FULL_SCALE, SeriesDesign
from rclab_hw.runs import Run
from rclab_hw.runs.model import Model, Prediction, Report, add_caution
from rclab_hw.runs.options import PredictOptions
from rclab_hw.support.files import translate_read_errors
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.rows import Rows, iterate_slices, spool_blocks
from rclab_hw.support.wording import option
from rclab_hw.tasks.forecasting.baselines import Baselines
from rclab_hw.tasks.forecasting.forecaster import DirectPath, Forecaster, StreamingPredictor
from rclab_hw.tasks.forecasting.leakage import (
    Excerpts,
    Fingerprint,
    PrefixHash,
    SearchRecord,
    compute_span_mask,
    merge_spans,
)
from rclab_hw.tasks.forecasting.loading import load_prediction_series
from rclab_hw.tasks.forecasting.scoring import HoldoutScorer, Scorer

if TYPE_CHECKING:
    from rclab_hw.tasks.forecasting.free_run.prediction import FreeRunPrediction

OutputBlocks = Generator[tuple[slice, Array], None, None]
"""Consecutive blocks of steps, each with a board's states or on-chip readout results."""

_MAX_PEAK_RATIO = 2
"""The valid input range, in units of the training signal's largest deviation from its mean."""
_RANGE_MARGIN = 0.25
"""The valid input range beyond either end of the training range, as a fraction of the latter."""
_REPORTED_FALLBACK_FRACTION = 0.05


@dataclass(frozen=True, repr=False)
class ForecastModel(Model):
    """The quantized readout, any direct path beside it, and the baselines."""

    task = "series"

    design: SeriesDesign
    preprocessor: SeriesPreprocessor
    forecaster: Forecaster
    baselines: Baselines
    _: KW_ONLY
    inputs_only_forecaster: Forecaster | None
    """The forecaster for data that lacks the preprocessor's `past_targets`."""
    washout: int
    direct_path: DirectPath
    has_fallbacks: bool
    """Whether a filter or the last value may replace the model; see `StreamingPredictor`."""
    is_tuned_for_free_runs: bool
    observed_bounds: Floats
    """(2, observed columns): the minimum and maximum of the training split."""
    has_training_bounds: bool = True
    """False if `observed_bounds` contains only the means."""
    fingerprint: Fingerprint | None
    """Of the encoded inputs whose targets were used for training."""
    excerpts: Excerpts | None
    """Of the same steps. Without them, only exact copies are detected."""
    prefix_hash: PrefixHash | None = None
    fallback_step_count: int = 0
    """The number of test steps at which a fallback replaced the model."""
    run_path: Path | None = None
    """The last known path of the training run, on which an export is scored."""

    def predict_run(self, run: Run, progress: Progress = silent) -> Prediction:
        series = read_recorded_series(run)
        if series.preprocessor != self.preprocessor:
            raise DataError(
                f"{run.path} was scaled or split differently from the model's training data. "
                f"Provide the original data, with {option('data')} and {option('device')}."
            )
        states = ((rows, run.states[rows]) for rows in iterate_slices(range(len(run))))
        return self._build_prediction(run.source, series, states, progress)

    def predict_data(
        self,
        device: Device,
        data: SeriesData,
        options: PredictOptions = PredictOptions(),
        progress: Progress = silent,
    ) -> Prediction:
        on_chip, free_run = bool(options.on_chip), options.free_run or 0
        if free_run:
            from rclab_hw.tasks.forecasting.free_run.loop import validate_free_run

            validate_free_run(self.preprocessor, free_run)  # Before a long file is read.
        data_options, extended_series = options.select_options(SeriesOptions), None
        series = self.load_series(data, data_options)
        if options.limit and free_run:
            extended_options = replace(data_options, limit=options.limit + free_run)
            with suppress(DataError):  # Rows past the limit need not be readable.
                extended_series = self.load_series(data, extended_options)
        prediction = self._predict_preprocessed(
            device, series, on_chip, free_run, progress, extended_series
        )
        schema = series.schema or Schema()
        other_targets = set(self.preprocessor.targets) - set(self.preprocessor.inputs)
        if not schema.targets and other_targets & set(schema.ignored):
            add_caution(
                prediction.report,
                f"No column was read as the target. To score, select one with {option('target')}.",
            )
        return prediction

    def load_series(self, data: SeriesData, options: SeriesOptions) -> Series:
        """Read and scale new data as the training data was, and check it against the schema."""
        return load_prediction_series(self.preprocessor, self.schema, data, options)

    def predict_series(
        self,
        device: Device,
        inputs: Rows | ArrayLike,
        targets: Rows | ArrayLike | None = None,
        *,
        on_chip: bool = False,
        free_run: int = 0,
        progress: Progress = silent,
    ) -> Prediction:
        """Predict from arrays in the user's units, with the host's or the on-chip readout.

        If `free_run` is positive, return that many closed-loop steps past the end instead.
        """
        series = self.preprocessor.preprocess_arrays(inputs, targets)
        return self._predict_preprocessed(device, series, on_chip, free_run, progress)

    def run_free(
        self,
        device: Device,
        series: Series,
        step_count: int,
        *,
        on_chip: bool = False,
        progress: Progress = silent,
    ) -> "FreeRunPrediction":
        """Continue `series` for `step_count` steps in closed loop, without scoring."""
        from rclab_hw.tasks.forecasting.free_run.loop import ClosedLoop, validate_free_run
        from rclab_hw.tasks.forecasting.free_run.prediction import build_free_run_prediction

        validate_free_run(self.preprocessor, step_count)
        length = len(series.inputs)
        self._validate_segment_length(length - series.segments.starts[-1])
        bounds = np.vstack([self.observed_bounds, compute_bounds(series.observed, range(length))])
        last_step = slice(length - 1, length)
        is_out_of_range = self.create_predictor(series).detect_out_of_range(last_step).item()
        forecaster = self.forecaster.remove_reservoir() if is_out_of_range else self.forecaster
        loop = ClosedLoop(self.preprocessor, forecaster, bounds, length)
        self.prepare_device(device, on_chip=on_chip)
        future_values, clipped_step = loop.run(device, series, step_count, on_chip, progress)

        report = self._start_report(device.source, series)
        report["free_run"] = dict(
            zip(self.preprocessor.inputs, future_values.T.tolist(), strict=True)
        )
        report["loop"] = "chip" if loop.can_close_on_chip(device) else "host"
        if is_out_of_range:
            add_caution(
                report,
                "The data ends far outside the training range, so the free run used a filter.",
            )
        if clipped_step is not None:
            add_caution(
                report,
                f"At step {length + clipped_step:,}, {clipped_step:,} past the end, the free run "
                "left the range of the data and was clipped. Later steps are unreliable.",
            )
        return build_free_run_prediction(series, future_values, report)

    def select_variant(self, series: Series) -> "ForecastModel":
        """Return this model, or its inputs-only variant if `series` lacks the past targets."""
        if self.inputs_only_forecaster and series.has_missing_columns:
            return replace(
                self, forecaster=self.inputs_only_forecaster, inputs_only_forecaster=None
            )
        return self

    def list_fallbacks(self, forecaster: Forecaster) -> list[Forecaster]:
        """Return the filters of the inputs that may replace `forecaster`, each as a forecaster."""
        if not self.has_fallbacks:
            return []
        fallback = forecaster.remove_reservoir()
        if self.preprocessor.past_targets:
            return [fallback]
        return [fallback, replace(fallback, direct=self.baselines.linear)]

    def prepare_device(self, device: Device, *, on_chip: bool = False) -> None:
        """Load the weights of a loadable build, and the readout if `on_chip`. Reset the state."""
        device.load(self.design, readout=self.chip_configuration() if on_chip else None)
        device.reset()

    def create_predictor(self, series: Series) -> StreamingPredictor:
        """Return a predictor that converts a board's outputs for `series` to predictions."""
        input_bounds = self._compute_input_bounds()
        return StreamingPredictor(
            series, self.forecaster, self.baselines, self.washout, input_bounds, self.has_fallbacks
        )

    def find_training_spans(self, series: Series) -> list[range]:
        """Return the spans of `series` whose targets were used by training or by the search."""
        split, spans = self.preprocessor.split, []
        if self.fingerprint:
            spans += self.fingerprint.find_copies(series.inputs)
        if self.prefix_hash and self.prefix_hash.is_prefix(series.inputs):
            spans.append(range(split.first_test_step))
        if self.excerpts:
            spans += self.excerpts.find_rounded_copies(series.input_values)
        if search := SearchRecord.from_design(self.design):
            copies = search.find_copies(series.input_values)
            spans += [range(copy.start, copy.stop - min(split.horizons)) for copy in copies]
        return merge_spans(filter(None, spans))

    def chip_configuration(self) -> Configuration:
        return self.forecaster.readout.get_configuration(self.design.identity.outputs)

    def serialize_contents(self) -> tuple[Mapping[str, Array], Mapping[str, Any]]:
        components: dict[str, object] = {"baseline": self.baselines.linear, **vars(self.forecaster)}
        if self.baselines.nvar:
            components["nvar"] = self.baselines.nvar
        if self.inputs_only_forecaster:
            for name, component in vars(self.inputs_only_forecaster).items():
                components[f"alone_{name}"] = component
        arrays = {
            f"{name}_{field}": array
            for name, component in components.items()
            for field, array in vars(component).items()
        }
        settings = {
            "framing": self.preprocessor.model_dump(),
            "washout": self.washout,
            "baseline_taps": self.baselines.tap_count,
            "direct_path": self.direct_path.value,
            "has_fallbacks": self.has_fallbacks,
            "is_tuned_for_free_runs": self.is_tuned_for_free_runs,
            "has_training_bounds": self.has_training_bounds,
            "fingerprint": self.fingerprint.model_dump() if self.fingerprint else None,
            "excerpts": self.excerpts.model_dump() if self.excerpts else None,
            "prefix_hash": self.prefix_hash.model_dump() if self.prefix_hash else None,
            "fallback_step_count": self.fallback_step_count,
            "run_path": self.run_path,
        }
        return arrays | {"extremes": self.observed_bounds}, settings

    def create_test_scorer(self, series: Series) -> HoldoutScorer:
        """Return a scorer for the test split of `series`, with this model's baselines."""
        predictor = self.create_predictor(series)
        span = range(self.preprocessor.split.first_test_step, len(series.inputs))
        return HoldoutScorer(
            self.preprocessor.outputs, predictor.targets, span, predictor.predict_baselines
        )

    def score_test_part(
        self,
        series: Series,
        states: Rows,
        progress: Progress = silent,
        scorer: HoldoutScorer | None = None,
    ) -> "ForecastModel":
        """Return this model with the scores of the test split of `series` in its report.

        Pass a `scorer` from `create_test_scorer` to reuse its baseline errors afterwards.
        """
        predictor, scorer = self.create_predictor(series), scorer or self.create_test_scorer(series)
        start = scorer.span.start
        predictor.load_history(range(max(start - predictor.history_steps, 0), start), states)
        report = self.report | scorer.score(
            lambda rows: predictor.predict(rows, states[rows]), progress
        )
        if not self.forecaster.uses_reservoir:
            is_last_value = self.direct_path is DirectPath.LAST_VALUE
            report["verdict"] = (
                "The reservoir adds nothing here. On validation data it did not clearly improve on "
                f"{'the last value' if is_last_value else 'a linear filter'}, so the model "
                "excludes it."
            )
        self._report_fallbacks(report, predictor, len(scorer.span))
        return replace(self, report=report, fallback_step_count=predictor.fallback_count)

    def _compute_input_bounds(self) -> Floats:
        """Return (2, inputs): the range of the input signal in which the readout is valid."""
        preprocessor = self.preprocessor
        peaks = _MAX_PEAK_RATIO * self.design.peak * FULL_SCALE * np.array(preprocessor.steps)
        low, high = preprocessor.centres - peaks, preprocessor.centres + peaks
        if self.has_training_bounds and not preprocessor.differenced:
            minima, maxima = self.observed_bounds[:, : len(preprocessor.inputs)]
            margin = _RANGE_MARGIN * (maxima - minima)
            low, high = np.maximum(low, minima - margin), np.minimum(high, maxima + margin)
        return np.array([low, high])

    def _report_fallbacks(
        self, report: Report, predictor: StreamingPredictor, step_count: int
    ) -> None:
        if self.has_fallbacks:
            report["steps_by_baseline"] = predictor.fallback_count
        is_frequent = predictor.fallback_count > _REPORTED_FALLBACK_FRACTION * step_count
        if predictor.out_of_range_count:
            effect = "a filter was used" if self.has_fallbacks else "its predictions are invalid"
            add_caution(
                report,
                f"At {predictor.out_of_range_count:,} of {step_count:,} steps the reservoir's "
                f"input was far outside the range of the training split, so {effect}. Train on "
                "data that covers that range.",
            )
        elif is_frequent and self.forecaster.uses_reservoir:
            cause = "The data may have changed since the training split."
            if self.is_tuned_for_free_runs:
                cause = "The readout was selected for free runs, which use no fallback."
            add_caution(
                report,
                f"At {predictor.fallback_count:,} of {step_count:,} steps a baseline replaced the "
                f"model, because its recent error was lower. {cause}",
            )

    def _predict_preprocessed(
        self,
        device: Device,
        series: Series,
        on_chip: bool,
        free_run: int,
        progress: Progress,
        extended_series: Series | None = None,
    ) -> Prediction:
        """`extended_series` is `series` with the following rows, on which a free run is scored."""
        model = self.select_variant(series)
        prediction: Prediction
        if free_run:
            from rclab_hw.tasks.forecasting.free_run.evaluation import evaluate_free_run

            run_free = partial(model.run_free, device, on_chip=on_chip, progress=progress)
            extended_series = extended_series or series
            trained_spans = self.find_training_spans(extended_series)
            prediction = evaluate_free_run(
                run_free, series, free_run, extended_series, trained_spans, self.washout
            )
        else:
            model.prepare_device(device, on_chip=on_chip)
            with closing(_stream_outputs(device, series, on_chip)) as outputs:
                prediction = model._build_prediction(device.source, series, outputs, progress)
        prediction.report["on_chip"] = on_chip
        if model is not self:
            add_caution(
                prediction.report,
                f"The data lacks {', '.join(self.preprocessor.past_targets)}, whose past values "
                "contributed to the training score. From inputs alone, the error may be larger.",
            )
        return prediction

    def _build_prediction(
        self, source: str, series: Series, outputs: OutputBlocks, progress: Progress
    ) -> Prediction:
        names, segments, step_count = self.preprocessor.outputs, series.segments, len(series.inputs)
        self._validate_segment_length((segments.stops - segments.starts).max())
        predictor, scorer = self.create_predictor(series), Scorer(names)
        trained_spans, first_scored_step = self.find_training_spans(series), step_count

        def predict_blocks() -> Iterator[Floats]:
            nonlocal first_scored_step
            for rows, block in outputs:
                predictions, targets = predictor.predict(rows, block), series.targets[rows]
                is_washout = segments.compute_offsets(rows) < self.washout
                predictions[is_washout] = np.nan
                is_scored = ~(is_washout | compute_span_mask(trained_spans, rows))
                if is_scored.any():
                    first_scored_step = min(first_scored_step, rows.start + int(is_scored.argmax()))
                    scored_targets = np.where(is_scored[:, None], targets, np.nan)
                    scorer.add(scored_targets, predictions, *predictor.predict_baselines(rows))
                progress("Predicting", rows.stop, step_count)
                yield np.hstack([predictions, targets])

        predictions, targets = np.split(spool_blocks(predict_blocks(), 2 * len(names)), 2, axis=1)
        report = self._start_report(source, series) | {"scored_from_step": first_scored_step}
        if trained_spans:
            report["training_steps_left_out"] = sum(map(len, trained_spans))
        report |= scorer.build_report()
        report["next"] = dict(zip(names, predictions[-1].tolist(), strict=True))
        if np.isnan(predictions[-1]).any():
            add_caution(
                report, f"The next value requires {self.washout + 1} samples since the last break."
            )
        self._report_fallbacks(report, predictor, step_count)
        return Prediction(_build_columns(series, predictions, targets), report)

    def _validate_segment_length(self, step_count: int) -> None:
        if step_count <= self.washout:
            raise DataError(
                f"The model requires {self.washout + 1} consecutive samples for its washout, and "
                f"the data has {step_count}. Provide more samples, "
                f"or train with a shorter {option('washout')}."
            )

    def _start_report(self, source: str, series: Series) -> Report:
        report = {"source": source, "trained_on": self.report["source"]}
        report |= {"steps": len(series.inputs), "saturated": series.saturated_count}
        if series.schema:
            report["schema"] = series.schema.to_dict()
        return report | series.segments.build_report()


def read_recorded_series(run: Run) -> Series:
    """Return the series that `run` was recorded from."""
    if "framing" not in run.notes or run.targets is None:
        raise DataError(f"{run.path} has no targets. Record it with a stimulus from load_stimulus.")
    if not run.complete:
        raise DataError(f"{run.path} is unfinished. Complete it with {option('resume', True)}.")
    with translate_read_errors(run.path, "a run"):
        return Series.from_recording(run.inputs, run.targets, run.column("known"), run.notes)


def _stream_outputs(device: Device, series: Series, on_chip: bool) -> OutputBlocks:
    with closing(device.blocks(series.inputs, predict=on_chip)) as blocks:
        for block in blocks:
            for rows in iterate_slices(range(block.start, block.stop)):
                yield rows, block.outputs[rows.start - block.start : rows.stop - block.start]


def _build_columns(series: Series, predictions: Floats, targets: Floats) -> dict[str, Array]:
    names = series.preprocessor.outputs
    step_blocks = (
        np.arange(rows.start, rows.stop) for rows in iterate_slices(range(len(predictions)))
    )
    columns = {"step": spool_blocks(step_blocks, 1, np.int64)[:, 0]}
    columns |= label_columns("predicted", names, predictions) | label_columns(
        "true", names, targets
    )
    if series.dates_s is not None:
        from rclab_hw.tasks.forecasting.target_dates import TargetDates

        dates = TargetDates(series.dates_s, series.segments)
        columns |= dates.build_columns(series.preprocessor.split.horizons)
    return columns
