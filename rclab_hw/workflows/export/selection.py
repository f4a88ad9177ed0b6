"""Selecting a core that is about as accurate as its model, or raising an error with the cause."""

from dataclasses import dataclass, replace
from math import inf

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.codegen.arithmetic import Core
from rclab_hw.errors import DesignError, UsageError
from rclab_hw.preprocessing.series import SeriesPreprocessor
from rclab_hw.readout.regression.chip import WEIGHT_BITS
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.runs import Run
from rclab_hw.runs.model import Report
from rclab_hw.support.progress import Progress
from rclab_hw.support.wording import option
from rclab_hw.tasks.forecasting.forecaster import Forecaster
from rclab_hw.tasks.forecasting.model import ForecastModel
from rclab_hw.workflows.export.scoring import CoreScorer, get_stored_score

MAX_WEIGHTS = 4096
"""Over all outputs. No sum of so many products overflows a result."""
_SATURATION_TOLERANCE = 1.02
"""Up to this error ratio inputs may saturate: a range that covers one outlier costs resolution."""


@dataclass(frozen=True)
class Selection:
    """A core, the scaling of its inputs, and its score on the test split."""

    core: Core
    preprocessor: SeriesPreprocessor
    score: Report
    is_fallback: bool = False
    """Whether the core has one of the model's fallback filters in place of its readout."""


def select_core(
    model: ForecastModel,
    design: RingDesign,
    run: Run | None,
    weight_bits: int,
    max_error_ratio: float,
    progress: Progress,
) -> Selection:
    """Return a core whose RMSE is at most `max_error_ratio` times the model's, in every output."""
    forecaster = model.inputs_only_forecaster or model.forecaster
    core = Core.from_forecaster(design, model.preprocessor, forecaster)
    if (weight_count := core.readout.weights.size) > MAX_WEIGHTS:
        raise DesignError(
            f"The core would have {weight_count:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Train with fewer neurons, targets or horizons."
        )
    if run is None:
        return _select_without_run(model, core, weight_bits, max_error_ratio)

    scorer = CoreScorer(model, run, progress)
    selection = _build_selection(design, forecaster, scorer)
    if scorer.compute_error_ratio(selection.score) > max_error_ratio:
        candidates = [selection, *_build_fallbacks(design, forecaster, scorer)]
        selection = min(
            candidates, key=lambda candidate: scorer.compute_error_ratio(candidate.score)
        )
    if (ratio := scorer.compute_error_ratio(selection.score)) > max_error_ratio:
        cause, fix = _diagnose_error(scorer)
        raise DesignError(_format_rejection(ratio, cause, fix))
    if weight_bits < WEIGHT_BITS:
        return _quantize_weights(selection, scorer, weight_bits, max_error_ratio)
    return selection


def _select_without_run(
    model: ForecastModel, core: Core, weight_bits: int, max_error_ratio: float
) -> Selection:
    if weight_bits < WEIGHT_BITS:
        raise UsageError(
            f"{option('weight_bits')} requires the run that the model was trained on, which was "
            f"not found. Pass it with {option('run')}."
        )
    if not (core.taps or model.inputs_only_forecaster or model.fallback_step_count):
        return Selection(core, model.preprocessor, get_stored_score(model))
    if max_error_ratio < inf:
        raise UsageError(
            "The core differs from the model, and the training run that could test it was not "
            f"found.\nPass it with {option('run')}, or skip the test with "
            f"{option('max_error_ratio', inf)}."
        )
    caution = (
        "The core has no score, as it differs from the model and the training run was not found. "
        f"Pass it with {option('run')}."
    )
    score = {"model_nmse": model.report.get("nmse"), "caution": caution}
    return Selection(core, model.preprocessor, score)


def _build_selection(design: RingDesign, forecaster: Forecaster, scorer: CoreScorer) -> Selection:
    """Build and score a core. Widen a saturating input range only if the core has no ring."""
    preprocessor = scorer.model.preprocessor
    core = Core.from_forecaster(design, preprocessor, forecaster)
    original_selection = Selection(core, preprocessor, scorer.score_core(core, preprocessor))
    is_accurate = scorer.compute_error_ratio(original_selection.score) <= _SATURATION_TOLERANCE
    if is_accurate or core.nodes or not scorer.saturated_inputs.any():
        return original_selection

    peaks = np.abs(scorer.input_bounds - preprocessor.centres).max(axis=0)
    wide_steps = peaks / (design.peak * (FULL_SCALE - 1))  # The headroom of the training split.
    steps = np.where(scorer.saturated_inputs, wide_steps, preprocessor.steps)
    preprocessor = preprocessor.replace(steps=steps.tolist())
    core = Core.from_forecaster(design, preprocessor, forecaster)
    widened_selection = Selection(core, preprocessor, scorer.score_core(core, preprocessor))
    return min(
        original_selection,
        widened_selection,
        key=lambda candidate: scorer.compute_error_ratio(candidate.score),
    )


def _build_fallbacks(
    design: RingDesign, forecaster: Forecaster, scorer: CoreScorer
) -> list[Selection]:
    """Return a scored core for each of the model's fallback filters within MAX_WEIGHTS."""
    forecasters = scorer.model.list_fallbacks(forecaster)
    selections = [_build_selection(design, candidate, scorer) for candidate in forecasters]
    return [
        replace(selection, is_fallback=True)
        for selection in selections
        if selection.core.readout.weights.size <= MAX_WEIGHTS
    ]


def _quantize_weights(
    unquantized_selection: Selection, scorer: CoreScorer, weight_bits: int, max_error_ratio: float
) -> Selection:
    moments = scorer.compute_training_moments(
        unquantized_selection.core, unquantized_selection.preprocessor
    )

    def quantize_selection(bits: int) -> tuple[Selection, float]:
        core = unquantized_selection.core.quantize_weights(bits, moments)
        score = scorer.score_core(core, unquantized_selection.preprocessor)
        return replace(unquantized_selection, core=core, score=score), scorer.compute_error_ratio(
            score
        )

    selection, ratio = quantize_selection(weight_bits)
    if ratio <= max_error_ratio:
        return selection
    wider_bit_widths = range(weight_bits + 1, WEIGHT_BITS)
    sufficient_bits = next(
        (bits for bits in wider_bit_widths if quantize_selection(bits)[1] <= max_error_ratio),
        WEIGHT_BITS,
    )
    cause = f"{option('weight_bits', weight_bits)} is too few"
    raise DesignError(
        _format_rejection(ratio, cause, f"Use {option('weight_bits', sufficient_bits)}")
    )


def _diagnose_error(scorer: CoreScorer) -> tuple[str, str]:
    """Return the likeliest cause of an inaccurate core at full weight precision, and its fix."""
    model, preprocessor = scorer.model, scorer.model.preprocessor
    if scorer.saturated_inputs.any():
        index = int(scorer.saturated_inputs.argmax())
        name = ("the change of " if preprocessor.differenced else "") + preprocessor.inputs[index]
        input_range = _format_range(scorer.input_bounds[:, index])
        encodable_range = _format_range(scorer.scaled_bounds[:, index])
        cause = (
            f"{name} spans {input_range}, and the model's 16-bit scaling covers {encodable_range}"
        )
        return cause, "Train on data that covers that range, or on a narrower range"
    if model.inputs_only_forecaster:
        names = ", ".join(preprocessor.past_targets)
        cause = f"the model reads the past of {names}, which is not an input of the core"
        return cause, f"Add {names} to {option('column')} and acquire again"
    if fallback_steps := scorer.model_score.get("steps_by_baseline"):
        cause = f"the model switches to a baseline at {fallback_steps:,} steps, and a core cannot"
        return cause, "Train on data that is representative of the test split"
    cause = "the model's linear filter amplifies the rounding of 16-bit inputs and 18-bit weights"
    return cause, f"Train with {option('direct', False)}"


def _format_range(bounds: Floats) -> str:
    return f"{bounds[0]:.4g} to {bounds[1]:.4g}"


def _format_rejection(ratio: float, cause: str, fix: str) -> str:
    accepted_ratio = float(np.ceil(ratio * 10) / 10)
    return (
        f"The core's test RMSE would be {ratio:,.2f} times the model's: {cause}.\n"
        f"{fix}, or accept the core with {option('max_error_ratio', accepted_ratio)}."
    )
