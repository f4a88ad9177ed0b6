"""The bit-exact model of an exported core, and its construction from a forecaster."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cholesky

from rclab_hw.arrays import Array, Floats
from rclab_hw.preprocessing.series import SeriesPreprocessor
from rclab_hw.readout.regression.chip import DROPPED_BITS, WEIGHT_BITS, ChipReadout, round_weights
from rclab_hw.readout.regression.moments import Linear, Moments
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.tasks.forecasting.forecaster import Forecaster

_DAMPINGS = 10.0 ** np.arange(-10, 1, 2)
"""Fractions of the largest variance. Too little damping lets corrections overflow a weight."""


@dataclass(frozen=True)
class Core:
    """results = readout(states, latest samples); forecast = decoded results + level terms."""

    design: RingDesign
    nodes: int
    """The design's node count, or 0 if the model does not use the reservoir."""
    taps: int
    """The number of delay taps that the readout reads."""
    readout: ChipReadout
    level_gains: Floats
    """(inputs, outputs): the gain that the user applies to each input's latest value, if the core
    receives differences. Otherwise all 0."""

    @classmethod
    def from_forecaster(
        cls, design: RingDesign, preprocessor: SeriesPreprocessor, forecaster: Forecaster
    ) -> Self:
        """Fold the direct path into the readout. `forecaster` must read only the inputs."""
        ring_readout, direct_path = forecaster.readout, forecaster.direct
        input_count, output_count = design.inputs, len(ring_readout.scales)
        tap_weights = direct_path.weights.reshape(
            len(preprocessor.observed_names), -1, output_count
        )[:input_count, ::-1]
        level_gains = np.zeros((input_count, output_count))
        if preprocessor.differenced:  # An older value is the latest minus the later differences.
            level_gains = tap_weights.sum(axis=1)
            tap_weights = -tap_weights[:, :0:-1].cumsum(axis=1)[:, ::-1]
        offsets = (
            ring_readout.offsets
            + direct_path.intercepts
            + np.array(preprocessor.centres) @ tap_weights.sum(axis=1)
        )
        if forecaster.uses_reservoir and not tap_weights.any():
            return cls(design, design.nodes, 0, replace(ring_readout, offsets=offsets), level_gains)

        node_count = design.nodes if forecaster.uses_reservoir else 0
        if (
            not tap_weights.any()
        ):  # The level terms are the whole forecast, but a core needs a feature.
            tap_weights = np.zeros((input_count, 1, output_count))
        else:  # A filter that is shorter than the baseline is padded with zeros.
            tap_weights = tap_weights[:, : np.flatnonzero(tap_weights.any(axis=(0, 2)))[-1] + 1]
        state_weights = (
            ring_readout.weights.T[:node_count] * ring_readout.scales / (1 << DROPPED_BITS)
        )
        sample_weights = (tap_weights * np.array(preprocessor.steps)[:, None, None]).swapaxes(0, 1)
        weights = np.vstack([state_weights, sample_weights.reshape(-1, output_count)])
        linear_model = Linear(
            weights, offsets + (ring_readout.intercepts - 0.5) * ring_readout.scales
        )
        readout = ChipReadout.from_linear(linear_model, np.zeros(len(weights)))
        return cls(design, node_count, tap_weights.shape[1], readout, level_gains)

    def quantize_weights(self, bits: int, moments: Moments) -> Self:
        """Quantize the weights to `bits`, minimizing the output error under `moments`."""
        original_readout = self.readout
        exact_weights = original_readout.weights.T * original_readout.scales / (1 << DROPPED_BITS)
        _, step_sizes = round_weights(exact_weights, bits)
        candidates = np.array(
            [
                _round_with_error_feedback(exact_weights / step_sizes, bits, moments.gram, damping)
                for damping in _DAMPINGS
            ]
        )
        errors = candidates - exact_weights / step_sizes
        best_indices = (errors * (moments.gram @ errors)).sum(axis=1).argmin(axis=0)
        quantized_weights = np.choose(best_indices, candidates)

        padding_scale = 1 << (WEIGHT_BITS - bits)  # Zero low bits cost no logic.
        weights, means = quantized_weights * padding_scale, moments.feature_means
        readout = ChipReadout(
            np.ascontiguousarray(weights.T, np.int32),
            np.rint(0.5 - means @ weights / (1 << DROPPED_BITS)).astype(np.int32),
            step_sizes / padding_scale * (1 << DROPPED_BITS),
            means @ exact_weights
            + (original_readout.intercepts - 0.5) * original_readout.scales
            + original_readout.offsets,
        )
        return replace(self, readout=readout)

    def compute_features(self, states: Array, samples: Array) -> Array:
        """Return int16 (steps, features). `samples` is zero-padded, and end-aligned to `states`."""
        padded_samples = np.pad(samples, ((self.taps, 0), (0, 0)))
        delayed_samples = [
            padded_samples[: len(padded_samples) - lag][-len(states) :] for lag in range(self.taps)
        ]
        return np.hstack([states[:, : self.nodes], *delayed_samples])

    def compute_results(self, samples: Array) -> Array:
        """Return int32 (steps, outputs) for int16 `samples` (steps, inputs), after a reset."""
        return self.readout.compute_outputs(
            self.compute_features(self.design.modelled_states(samples), samples)
        )


def _round_with_error_feedback(
    target_weights: Floats, bits: int, gram: Floats, damping: float
) -> Floats:
    """Round weights (features, outputs) in sequence, propagating errors to unrounded weights."""
    max_weight, order = (1 << (bits - 1)) - 1, gram.diagonal().argsort()
    ridge = damping * max(gram.diagonal().max(), 1) * np.eye(len(gram))
    upper_factor = cholesky(gram[np.ix_(order, order)] + ridge)
    quantized_weights, errors = np.zeros_like(target_weights), np.zeros_like(target_weights)
    for i, feature in reversed(list(enumerate(order))):
        corrected_weights = target_weights[feature] + upper_factor[i] @ errors / upper_factor[i, i]
        quantized_weights[feature] = np.rint(corrected_weights).clip(-max_weight, max_weight)
        errors[i] = target_weights[feature] - quantized_weights[feature]
    return quantized_weights
