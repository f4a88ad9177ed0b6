"""The emulator of boolean_series_core.v."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from rclab_hw.arrays import Array, Bytes, pack_bits
from rclab_hw.device.protocol import Section
from rclab_hw.readout.regression.chip import compute_chip_outputs
from rclab_hw.reservoirs.boolean.emulator import NetworkEmulator
from rclab_hw.reservoirs.boolean.series.design import REPLAYED_STEPS, BooleanSeriesDesign
from rclab_hw.support.rows import LazyRows, Rows

_UNUSED_WEIGHT_BITS = 32 - BooleanSeriesDesign.readout_bits
_MAX_PENDING_BLOCKS = 256


@dataclass
class _Block:
    """One record of the network: the replayed input words, then the block's own."""

    words: Bytes
    replayed_steps: int
    states: Bytes = field(init=False)
    """The states of the block's own steps, after it is simulated."""


class BooleanSeriesCore(NetworkEmulator):
    """Emulates the comparators, the network, its loadable tables and the on-chip readout."""

    def __init__(self, design: BooleanSeriesDesign, seed: int, options: Mapping[str, str]) -> None:
        super().__init__(design, seed, options)
        self._design = design
        self._channels, senses = np.array(design.channels), np.array(design.senses)
        self._above_mask, self._below_mask = pack_bits(senses > 0), pack_bits(senses < 0)
        self._thresholds = np.array(design.thresholds, np.int16)
        self._history: Bytes = np.empty((0, design.word_bytes), np.uint8)
        self._pending: list[_Block] = []
        if design.outputs:
            self.memory[Section.INTERCEPTS] = bytearray(4 * design.outputs)
            self.memory[Section.WEIGHTS] = bytearray(4 * design.outputs * design.nodes)

    def acquire(self, payloads: Bytes, length: int) -> Rows:
        """Queue the blocks until they are read: the model simulates 32 in the time of one."""
        blocks = [self._enqueue_block(row.view("<i2").reshape(length, -1)) for row in payloads]
        width = length * self._design.word_bytes
        return LazyRows(
            len(blocks),
            lambda start, stop: self._collect_states(blocks[start:stop]).reshape(-1, width),
        )

    def predict(self, records: Bytes, length: int) -> Bytes:
        intercepts = np.frombuffer(self.memory[Section.INTERCEPTS], "<i4")
        weights = (
            np.frombuffer(self.memory[Section.WEIGHTS], "<i4")
            << _UNUSED_WEIGHT_BITS
            >> _UNUSED_WEIGHT_BITS
        )
        states = records.reshape(-1, self._design.word_bytes)
        outputs = compute_chip_outputs(states, weights.reshape(len(intercepts), -1), intercepts)
        return outputs.view(np.uint8).reshape(len(records), -1)

    def reset(self) -> None:
        self._history = self._history[:0]

    def _enqueue_block(self, samples: Array) -> _Block:
        if len(self._pending) == _MAX_PENDING_BLOCKS:
            self._simulate_pending()
        block = _Block(
            np.concatenate([self._history, self._compute_input_words(samples)]), len(self._history)
        )
        self._history = block.words[-REPLAYED_STEPS:]
        self._pending.append(block)
        return block

    def _collect_states(self, blocks: list[_Block]) -> Bytes:
        """Return one row of packed states for each step of `blocks`."""
        if self._pending:
            self._simulate_pending()
        return np.concatenate([self._history[:0], *(block.states for block in blocks)])

    def _simulate_pending(self) -> None:
        blocks, self._pending = self._pending, []
        step_count = max(len(block.words) for block in blocks)
        inputs = np.zeros((len(blocks), step_count, self._design.word_bytes), np.uint8)
        for words, block in zip(inputs, blocks, strict=True):
            words[: len(block.words)] = block.words
        for states, block in zip(self._simulate_records(inputs, step_count), blocks, strict=True):
            block.states = states[block.replayed_steps : len(block.words)]

    def _compute_input_words(self, samples: Array) -> Bytes:
        """Return the comparators' packed output word for each step."""
        is_above = samples[:, self._channels] >= self._thresholds
        return pack_bits(is_above) & self._above_mask | pack_bits(~is_above) & self._below_mask
