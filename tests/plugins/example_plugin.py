"""An example plug-in: a reservoir kind (a delay line and its squares) and a readout."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from rclab_hw.arrays import Array, Bytes
from rclab_hw.device.protocol import Configuration, Identity, Layout, RowFormat, Section
from rclab_hw.readout.regression.base import Readout
from rclab_hw.readout.regression.moments import Linear, Moments, Samples
from rclab_hw.reservoirs.backend import DesignOptions, ReservoirBackend
from rclab_hw.reservoirs.base import Core, SeriesDesign, compute_design_hash
from rclab_hw.reservoirs.capabilities import StepFunction
from rclab_hw.reservoirs.search import Objective, Search
from rclab_hw.support.progress import Progress

TAP_COUNTS = (2, 4, 8)


class DelayDesign(SeriesDesign):
    kind_code = 200
    is_exact = True

    kind: Literal["delay"] = "delay"
    taps: int = Field(ge=1, le=64)

    @property
    def inputs(self) -> int:
        return 1

    @property
    def identity(self) -> Identity:
        return Identity(
            self.kind_code,
            loadable=False,
            nodes=2 * self.taps,
            inputs=1,
            outputs=0,
            max_length=256,
            design_hash=compute_design_hash(self.taps),
        )

    @staticmethod
    def create_layout(identity: Identity, length: int) -> Layout:
        return Layout(
            input=RowFormat((1,), np.dtype("<i2")),
            state=RowFormat((identity.nodes,), np.dtype("<i2")),
            prediction=RowFormat((0,), np.dtype("<i4")),
            stateful=True,
            length=length,
            replayed_rows=identity.nodes // 2,
        )

    def get_configuration(self) -> Configuration:
        return {}

    def summary(self) -> dict[str, Any]:
        return {"taps": self.taps}


def advance_states(states: Array, inputs: Array) -> Array:
    """Shift `inputs` into the first half of each row of `states`; the rest contains the squares."""
    delayed = np.hstack([inputs, states[:, : states.shape[1] // 2 - 1]]).astype(np.int32)
    return np.hstack([delayed, delayed**2 >> 16]).astype("<i2")


class DelayEmulator:
    def __init__(self, design: DelayDesign) -> None:
        self.memory: dict[Section, bytearray] = {}
        self._state = np.zeros((1, design.identity.nodes), "<i2")

    def acquire(self, payloads: Bytes, length: int) -> Bytes:
        states = []
        for sample in payloads.view("<i2").reshape(-1, 1, 1):
            self._state = advance_states(self._state, sample)
            states.append(self._state)
        return np.vstack(states).view(np.uint8).reshape(len(payloads), -1)

    def predict(self, records: Bytes, length: int) -> Bytes:
        return records[:, :0]  # The design has no on-chip readout.

    def reset(self) -> None:
        self._state = np.zeros_like(self._state)

    def shift(self, word: int) -> None:
        """Unused: the driver restores the state by replaying `replayed_rows` inputs."""

    def get_parameters(self) -> dict[str, object]:
        return {}


class DelayOptions(DesignOptions):
    taps: int = Field(default=4, description="The length of the delay line.")


class DelayBackend(ReservoirBackend[DelayDesign, DelayOptions]):
    """Implements only the required methods."""

    label = "Delay line"
    description = "A delay line and its squares."
    design_type = DelayDesign
    options_type = DelayOptions

    def create_design(self, options: DelayOptions) -> DelayDesign:
        return DelayDesign(taps=options.nodes // 2 if options.nodes else options.taps)

    def create_emulator(
        self, design: DelayDesign, seed: int, url_options: Mapping[str, str]
    ) -> Core:
        return DelayEmulator(design)


class ExtendedDelayBackend(DelayBackend):
    """Adds `SupportsClosedLoop` and `SupportsSearch`."""

    def create_step_function(self, design: DelayDesign) -> StepFunction:
        return advance_states

    def get_search_axes(self) -> Mapping[str, Sequence[float]]:
        return {"taps": TAP_COUNTS, "inputs": [1]}

    def search(
        self,
        design: DelayDesign,
        objective: Objective,
        rounds: int | None,
        seed: int,
        progress: Progress,
    ) -> Search:
        initial_error = objective.evaluate_design(design)
        errors = [[objective.evaluate_design(design.replace(taps=taps))] for taps in TAP_COUNTS]
        return Search.from_objective(objective, initial_error, np.array(errors))


class TruncatedSvdReadout(Readout):
    """Least squares on the principal components that have a non-negligible variance."""

    def solve_weights(self, samples: Samples, moments: Moments) -> Linear:
        return moments.fit_intercepts(np.linalg.pinv(moments.gram, rtol=1e-6) @ moments.cross)


BACKEND = DelayBackend()
