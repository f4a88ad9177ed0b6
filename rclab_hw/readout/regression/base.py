"""The interface that each regression readout implements. See docs/contributing.md."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self, final

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.errors import UsageError
from rclab_hw.readout.regression.chip import WEIGHT_BITS, ChipReadout
from rclab_hw.readout.regression.moments import Linear, Moments, Samples
from rclab_hw.support.wording import option


@dataclass(frozen=True)
class ReadoutOptions:
    """The training options that a readout receives."""

    solver: str
    """The name under which the readout is registered."""
    ridge: float | None = None
    """The L2 penalty, in the units of the features. None selects it by cross-validation."""
    folds: int = 5
    is_quantized: bool = False
    """Whether cross-validation scores weights that are rounded as on the chip."""


class Readout(ABC):
    """A linear map from reservoir states to targets. A subclass implements `solve_weights`.

    It must be linear because model files, the on-chip readout and exported cores contain weights.
    """

    accepts_ridge: ClassVar[bool] = False

    linear: Linear
    """The weights and intercepts, after `fit`."""
    moments: Moments
    """The moments of the training samples, after `fit`."""

    def __init__(self, options: ReadoutOptions) -> None:
        if options.ridge is not None and not self.accepts_ridge:
            raise UsageError(
                f"{option('ridge')} does not apply to {option('solver', options.solver)}. Omit it."
            )
        if options.ridge is not None and not 0 <= options.ridge < np.inf:
            raise UsageError(
                f"{option('ridge')} must be a finite number, 0 or more, not {options.ridge}."
            )
        self.options = options
        self.ridge = options.ridge
        self.held_out_errors: Floats | None = None
        """The held-out sum of squared errors per target, if `fit` cross-validated."""
        self.validation_nmse: float | None = None
        self._washout = 0

    @abstractmethod
    def solve_weights(self, samples: Samples, moments: Moments) -> Linear:
        """Compute the weights, from `samples` or from their precomputed `moments`."""

    def fit(self, samples: Samples) -> Self:
        """Train on `samples`, and set `linear` and `moments`."""
        self._washout = samples.span.start
        self.moments = self._compute_moments(samples)
        self.linear = self.solve_weights(samples, self.moments)
        return self

    @final
    def predict(self, features: Array) -> Floats:
        """Map `features` (steps, features) to predictions (steps, targets)."""
        return self.linear.predict(features)

    def quantize(self, weight_bits: int = WEIGHT_BITS) -> ChipReadout:
        """Return the fixed-point readout that a model stores and the chip evaluates."""
        return ChipReadout.from_linear(self.linear, self.moments.feature_means, weight_bits)

    @property
    def report(self) -> dict[str, Any]:
        """The entries that `fit` contributes to a model's report."""
        return {
            "washout": self._washout,
            "training_steps": round(self.moments.count),
            "solver": self.options.solver,
            "ridge": self.ridge,
            "validation_nmse": self.validation_nmse,
        }

    def _compute_moments(self, samples: Samples) -> Moments:
        return samples.compute_moments()
