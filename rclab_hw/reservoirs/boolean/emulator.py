"""The part of the emulator that the image core and the series core share."""

from collections.abc import Mapping

import numpy as np

from rclab_hw.arrays import Bytes
from rclab_hw.device.protocol import Section
from rclab_hw.reservoirs.boolean.design import NetworkDesign
from rclab_hw.reservoirs.boolean.model import NetworkModel
from rclab_hw.reservoirs.boolean.physics import Physics


class NetworkEmulator:
    """The placed network and its loadable tables. A subclass adds input and readout."""

    def __init__(self, design: NetworkDesign, seed: int, options: Mapping[str, str]) -> None:
        self._physics = Physics.from_options(options)
        self._model = NetworkModel(
            np.array(design.sources), self._physics.compute_timing(design), seed
        )
        self._initial_tables = np.array(design.tables, "<u2").tobytes()
        self._record_count = 0
        self.memory = {
            section: bytearray(data) for section, data in design.get_configuration().items()
        }

    def shift(self, word: int) -> None:
        """Do nothing: the network has no settable state."""

    def get_parameters(self) -> dict[str, object]:
        return self._physics.model_dump()

    def _simulate_records(self, inputs: Bytes, samples: int) -> Bytes:
        """Call `NetworkModel.run` with the loaded tables, and new jitter for every record."""
        tables = np.frombuffer(self.memory.get(Section.RESERVOIR, self._initial_tables), "<u2")
        first_record, self._record_count = self._record_count, self._record_count + len(inputs)
        return self._model.run(tables.astype(np.int64), inputs, samples, first_record)
