"""Preprocessing of a series: int16 scaling, optional differencing, and shifted targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveFloat

from rclab_hw.arrays import Array, Floats
from rclab_hw.data.dataset import Break, SeriesDataset
from rclab_hw.data.schema import Schema
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.series_columns import (
    SCAN_ROWS,
    count_columns,
    read_finite_rows,
    to_float_table,
)
from rclab_hw.preprocessing.series_split import Segments, Split
from rclab_hw.reservoirs.base import FULL_SCALE, SeriesDesign
from rclab_hw.runs.stimulus import Stimulus
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.support.rows import LazyRows, Rows, iterate_slices, join_columns, select_columns

MAX_OUTPUTS = 256

_MIN_SCAN_BLOCKS = 4
_MIN_DRIFT_FRACTION = 0.1
"""Of the training split's range. A stationary series extends its range by less."""


class SeriesPreprocessor(FrozenModel):
    """Converts columns to a reservoir's inputs and targets. Files store it as `framing`."""

    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    split: Split
    centres: tuple[float, ...]
    steps: tuple[PositiveFloat, ...]
    """For each input, the size of one int16 count in the user's units."""
    differenced: bool = False
    """Whether the reservoir receives each input's first difference instead of its value."""
    past_targets: tuple[str, ...] = ()
    """Targets that are not inputs, and whose values up to step t a forecast may still use."""

    @classmethod
    def fit(
        cls,
        design: SeriesDesign,
        dataset: SeriesDataset,
        split: Split,
        *,
        differenced: bool = False,
        target_names: Sequence[str] = (),
    ) -> Self:
        """Scale the training split of `dataset` to the input range of `design`.

        `target_names` defaults to the dataset's targets, or to its inputs if it has none.
        """
        input_names = dataset.schema.inputs
        target_names = target_names or dataset.schema.targets or input_names
        if len(target_names) * len(split.horizons) > MAX_OUTPUTS:
            raise UsageError(
                f"{len(target_names)} target(s) at {len(split.horizons)} horizon(s) exceed the "
                f"maximum of {MAX_OUTPUTS} outputs."
            )
        signal = dataset.inputs
        if differenced:
            signal = Segments(len(dataset), dataset.breaks).difference_rows(signal)
        statistics = ColumnStatistics.from_rows(signal, split.train_steps)
        peaks = np.maximum(statistics.high - statistics.mean, statistics.mean - statistics.low)
        other_targets = [name for name in target_names if name not in input_names]
        return cls(
            inputs=input_names,
            targets=target_names,
            split=split,
            centres=statistics.mean,
            steps=np.where(peaks > 0, peaks, 1) / (design.peak * (FULL_SCALE - 1)),
            differenced=differenced,
            past_targets=other_targets if split.is_forecast else (),
        )

    @property
    def outputs(self) -> list[str]:
        return self.split.format_output_names(self.targets)

    @property
    def observed_names(self) -> tuple[str, ...]:
        """The names of the observed columns: the inputs, then `past_targets`."""
        return self.inputs + self.past_targets

    def transform(self, dataset: SeriesDataset) -> Stimulus:
        """Return the stimulus that `acquire` records for `dataset`."""
        return self.preprocess_dataset(dataset).to_stimulus()

    def preprocess_dataset(self, dataset: SeriesDataset) -> "Series":
        series = self.preprocess_arrays(dataset.inputs, dataset.targets, dataset.breaks)
        return replace(series, dates_s=dataset.dates_s, schema=dataset.schema)

    def preprocess_arrays(
        self,
        inputs: Rows | ArrayLike,
        targets: Rows | ArrayLike | None = None,
        breaks: tuple[Break, ...] = (),
    ) -> "Series":
        """Preprocess arrays lazily, after one pass that validates them and counts saturation."""
        input_rows = to_float_table(inputs)
        target_rows = self._select_targets(input_rows, targets)
        self._validate_shapes(input_rows, target_rows)
        step_count = len(input_rows)
        segments, observed = Segments(step_count, breaks), input_rows
        if self.past_targets:
            indices = [self.targets.index(name) for name in self.past_targets]
            observed = join_columns(input_rows, select_columns(target_rows, indices))

        signal, saturated_count = self.compute_input_signal(input_rows, segments), 0
        for rows in iterate_slices(range(step_count), SCAN_ROWS):
            read_finite_rows(input_rows, rows)
            if targets is not None:
                read_finite_rows(target_rows, rows)
            counts = self.scale_to_counts(signal[rows])
            saturated_count += int(np.sum((counts < -FULL_SCALE) | (counts >= FULL_SCALE)))
        encoded_inputs = LazyRows(step_count, lambda start, stop: self.encode(signal[start:stop]))
        shifted_targets = segments.shift_columns(target_rows, self.split.horizons)
        return Series(self, encoded_inputs, shifted_targets, observed, segments, saturated_count)

    def compute_input_signal(self, observed: Rows, segments: Segments) -> Rows:
        """Return the reservoir's input signal in the user's units: values or first differences."""
        values = select_columns(observed, range(len(self.inputs)))
        return segments.difference_rows(values) if self.differenced else values

    def scale_to_counts(self, signal: Floats) -> Floats:
        """Convert `signal` (steps, inputs) to int16 counts, without clipping."""
        return np.asarray(np.rint((signal - np.array(self.centres)) / self.steps))

    def encode(self, signal: Floats) -> Array:
        """Convert `signal` (steps, inputs) to int16, with saturation."""
        return self.scale_to_counts(signal).clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)

    def _select_targets(self, inputs: Rows, targets: Rows | ArrayLike | None) -> Rows:
        """Return `targets`, or else the target columns of `inputs`, or else NaN."""
        if targets is not None:
            return to_float_table(targets)
        if set(self.targets) <= set(self.inputs):
            return select_columns(inputs, [self.inputs.index(name) for name in self.targets])
        return np.broadcast_to(np.nan, (len(inputs), len(self.targets)))

    def _validate_shapes(self, inputs: Rows, targets: Rows) -> None:
        for name, rows, names in (
            ("inputs", inputs, self.inputs),
            ("targets", targets, self.targets),
        ):
            shape, expected_shape = (len(rows), count_columns(rows)), (len(inputs), len(names))
            if shape != expected_shape:
                raise UsageError(f"`{name}` has shape {shape}; expected {expected_shape}.")
        if not len(inputs):
            raise DataError("The series has no samples; expected at least 1.")


@dataclass(frozen=True)
class Series:
    """A preprocessed series. Each table has one row per step."""

    preprocessor: SeriesPreprocessor
    inputs: Rows
    """int16 (steps, inputs)"""
    targets: Rows
    """(steps, outputs) in the user's units, shifted by the horizons; NaN where unknown."""
    observed: Rows
    """(steps, observed columns): the values that are available at each step, in user units."""
    segments: Segments
    saturated_count: int
    """The number of input values that were clipped to int16."""
    dates_s: Rows | None = None
    """Each step's seconds since 1970, if the data has dates."""
    schema: Schema | None = None
    """The column roles, if the data was read from a table."""

    @classmethod
    def from_recording(
        cls, inputs: Rows, targets: Rows, observed: Rows | None, notes: Mapping[str, Any]
    ) -> Self:
        """Restore a series from the inputs, columns and notes of its stimulus or run."""
        if observed is None:
            from rclab_hw.runs.migrations.series import reconstruct_observed_column

            observed = reconstruct_observed_column(inputs, notes)
        preprocessor = SeriesPreprocessor(**notes["framing"])
        breaks = tuple(Break(*fields) for fields in notes.get("breaks", ()))
        segments = Segments(len(inputs), breaks)
        schema = Schema(**notes["schema"]) if "schema" in notes else None
        return cls(
            preprocessor, inputs, targets, observed, segments, notes["saturated"], schema=schema
        )

    @property
    def input_values(self) -> Rows:
        """(steps, inputs) in the user's units, before differencing."""
        return select_columns(self.observed, range(len(self.preprocessor.inputs)))

    @property
    def has_missing_columns(self) -> bool:
        """Whether the data lacks the preprocessor's `past_targets`."""
        return bool(np.isnan(self.observed[:1]).any())

    def get_training_targets(self, washout: int | None = None) -> tuple[Rows, range]:
        """Return the targets, with NaN within each washout, and the span of steps to fit on."""
        span = self.segments.find_training_span(self.preprocessor.split, washout)
        return self.segments.mask_washout(self.targets, span.start), span

    def truncate_steps(self, step_count: int) -> "Series":
        """Return the first `step_count` steps."""

        def truncate_rows(rows: Rows) -> Rows:
            return LazyRows(step_count, lambda start, stop: rows[start:stop])

        breaks = tuple(gap for gap in self.segments.breaks if gap.step < step_count)
        return Series(
            self.preprocessor,
            truncate_rows(self.inputs),
            truncate_rows(self.targets),
            truncate_rows(self.observed),
            Segments(step_count, breaks),
            self.saturated_count,
        )

    def to_stimulus(self, **notes: Any) -> Stimulus:
        """Return the stimulus for `acquire`, with any additional `notes` for the run."""
        notes |= {"framing": self.preprocessor.model_dump(), "saturated": self.saturated_count}
        notes["breaks"] = [[gap.step, gap.cause] for gap in self.segments.breaks]
        if self.schema:
            notes["schema"] = self.schema.to_dict()
        return Stimulus(self.inputs, {"targets": self.targets, "known": self.observed}, notes)


@dataclass(frozen=True)
class ColumnStatistics:
    """The mean and range of each column over the training split."""

    mean: Floats
    low: Floats
    high: Floats
    has_drift: bool
    """Whether any column's second half leaves the range of its first half."""

    @classmethod
    def from_rows(cls, values: Rows, step_count: int) -> Self:
        """Scan the first `step_count` rows of `values`."""
        block_rows = min(SCAN_ROWS, -(-step_count // _MIN_SCAN_BLOCKS))
        column_sums, minima, maxima = np.zeros(count_columns(values)), [], []
        for rows in iterate_slices(range(step_count), block_rows):
            block = read_finite_rows(values, rows)
            column_sums += block.sum(axis=0)
            minima.append(block.min(axis=0))
            maxima.append(block.max(axis=0))
        low, high, half_count = np.min(minima, axis=0), np.max(maxima, axis=0), len(minima) // 2
        first_half_range = np.max(maxima[:half_count], axis=0) - np.min(minima[:half_count], axis=0)
        has_drift = any(first_half_range < (1 - _MIN_DRIFT_FRACTION) * (high - low))
        return cls(column_sums / step_count, low, high, has_drift)
