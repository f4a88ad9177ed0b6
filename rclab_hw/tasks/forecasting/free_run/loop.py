"""The closed loop that feeds predictions back as inputs, on the chip or through the host."""

from collections.abc import Callable, Iterator
from itertools import count, islice

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.device.driver import Device
from rclab_hw.errors import UsageError
from rclab_hw.preprocessing.series import Series, SeriesPreprocessor
from rclab_hw.readout.regression.chip import ChipReadout
from rclab_hw.readout.regression.feedback import Feedback
from rclab_hw.support.progress import Progress
from rclab_hw.support.wording import option
from rclab_hw.tasks.forecasting.baselines import build_windows
from rclab_hw.tasks.forecasting.forecaster import Forecaster

MAX_FREE_RUN_STEPS = 100_000

_OVERSHOOT_TOLERANCE = 0.05
"""As a fraction of the range. A correct trajectory may slightly exceed the observed range."""
_MAX_TREND_RATE = 3
"""In data ranges per data length."""


def can_run_free(preprocessor: SeriesPreprocessor) -> bool:
    return {f"{name}+1" for name in preprocessor.observed_names} <= set(preprocessor.outputs)


def validate_free_run(preprocessor: SeriesPreprocessor, step_count: int) -> None:
    if not 1 <= step_count <= MAX_FREE_RUN_STEPS:
        raise UsageError(
            f"{option('free_run')} is {step_count}; expected 1 to {MAX_FREE_RUN_STEPS:,} steps."
        )
    if not can_run_free(preprocessor):
        raise UsageError(
            f"{option('free_run')} requires a model that predicts every input one step ahead. "
            f"This one predicts {', '.join(preprocessor.outputs)}."
        )


class ClosedLoop:
    """Feeds predictions back, clipped to the range of the data.

    Outside its training range a reservoir's error grows with each step, so an unclipped loop
    diverges. A direct path can follow a trend, so with one the range widens over the run.
    """

    def __init__(
        self,
        preprocessor: SeriesPreprocessor,
        forecaster: Forecaster,
        bounds: Floats,
        observed_step_count: int,
    ) -> None:
        """The rows of `bounds` are values of the observed columns that the range must include."""
        self._preprocessor, self._forecaster = preprocessor, forecaster
        outputs = preprocessor.outputs
        self._feedback_indices = [
            outputs.index(f"{name}+1") for name in preprocessor.observed_names
        ]
        self._input_columns = slice(len(preprocessor.inputs))
        self._low, self._high = np.nanmin(bounds, axis=0), np.nanmax(bounds, axis=0)
        self._ranges = self._high - self._low
        has_direct_path = not forecaster.direct.is_zero
        self._widening_rate = _MAX_TREND_RATE / observed_step_count if has_direct_path else 0
        self.tap_count = len(forecaster.direct.weights) // len(preprocessor.observed_names)

    def generate_predictions(
        self, windows: Floats, outputs: Array, advance_reservoir: Callable[[Array], Array]
    ) -> Iterator[Floats]:
        """Yield the unclipped predictions (runs, inputs) of consecutive steps.

        Each run has a row of lagged values in `windows`, and a row of board `outputs`.
        `advance_reservoir` maps int16 inputs (runs, inputs) to the next `outputs`.
        """
        run_count = len(windows)
        history = windows.reshape(run_count, len(self._feedback_indices), -1)
        for step in count(1):
            predicted_values = self._forecaster.predict(outputs, history.reshape(run_count, -1))
            predicted_values = predicted_values[:, self._feedback_indices]
            yield predicted_values[:, self._input_columns]
            clipped_values = self.clip_predictions(predicted_values, step)
            signal = (
                clipped_values - history[:, :, -1]
                if self._preprocessor.differenced
                else clipped_values
            )
            history = np.concatenate([history[:, :, 1:], clipped_values[:, :, None]], axis=2)
            outputs = advance_reservoir(self._preprocessor.encode(signal[:, self._input_columns]))

    def clip_predictions(self, predicted: Floats, steps: int | Array) -> Floats:
        """Clip predictions of the first observed columns to the range after `steps` free steps."""
        columns, rate = slice(predicted.shape[-1]), self._widening_rate
        margin = self._ranges[columns] * rate * steps if rate else 0
        return predicted.clip(self._low[columns] - margin, self._high[columns] + margin)

    def can_close_on_chip(self, device: Device) -> bool:
        return device.closes_loop and self._build_chip_loop() is not None

    def run(
        self, device: Device, series: Series, step_count: int, on_chip: bool, progress: Progress
    ) -> tuple[Floats, int | None]:
        """Send `series` to a board that has been reset, and then run `step_count` free steps.

        Return (steps, inputs), and the first step that was clipped by more than the tolerance.
        """
        if device.closes_loop and (chip_loop := self._build_chip_loop()):
            predicted_values = _run_on_chip(device, series, step_count, *chip_loop, progress)
        else:
            predicted_values = self._run_on_host(device, series, step_count, on_chip, progress)
        clipped_values = self.clip_predictions(
            predicted_values, np.arange(1, step_count + 1)[:, None]
        )
        tolerances = _OVERSHOOT_TOLERANCE * self._ranges[self._input_columns]
        has_diverged = (abs(predicted_values - clipped_values) > tolerances).any(axis=1)
        return clipped_values, int(has_diverged.argmax()) if has_diverged.any() else None

    def _run_on_host(
        self, device: Device, series: Series, step_count: int, on_chip: bool, progress: Progress
    ) -> Floats:
        last_step = len(series.inputs) - 1
        (last_block,) = device.blocks(series.inputs, start=last_step, predict=on_chip)
        windows = build_windows(series.observed, self.tap_count)[last_step : last_step + 1]
        uses_reservoir = self._forecaster.uses_reservoir

        def advance_reservoir(inputs: Array) -> Array:
            return device.record(inputs, predict=on_chip) if uses_reservoir else last_block.outputs

        predictions = self.generate_predictions(windows, last_block.outputs, advance_reservoir)
        predicted_values = np.empty((step_count, len(self._preprocessor.inputs)))
        for step, row in enumerate(islice(predictions, step_count)):
            predicted_values[step] = row[0]
            progress("Running free", step + 1, step_count)
        return predicted_values

    def _build_chip_loop(self) -> tuple[ChipReadout, Feedback] | None:
        """Return a readout whose output i predicts input i, and the scaling of its feedback.

        Return None if the chip cannot close the loop. It has no direct path.
        """
        preprocessor = self._preprocessor
        if preprocessor.differenced or not self._forecaster.direct.is_zero:
            return None
        indices = self._feedback_indices[self._input_columns]
        arrays = vars(self._forecaster.readout)
        readout = ChipReadout(**{name: array[indices] for name, array in arrays.items()})
        lows, highs = preprocessor.encode(np.array([self._low, self._high])[:, self._input_columns])
        gains = readout.scales / preprocessor.steps
        offsets = (readout.offsets - preprocessor.centres) / preprocessor.steps
        feedback = Feedback.from_floats(gains, offsets, lows, highs)
        return (readout, feedback) if feedback else None


def _run_on_chip(
    device: Device,
    series: Series,
    step_count: int,
    readout: ChipReadout,
    feedback: Feedback,
    progress: Progress,
) -> Floats:
    device.load(readout=readout.get_configuration(device.identity.outputs))
    (last_block,) = device.blocks(series.inputs, start=len(series.inputs) - 1, predict=True)
    outputs = device.run_free(step_count - 1, feedback.to_bytes(), progress=progress)
    return readout.decode_outputs(np.vstack([last_block.outputs, outputs]))
