"""A cocotb test that streams samples.bin through an exported core into outputs.bin."""

import logging
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

_CLOCK_NS = 10
_TIMEOUT_CYCLES = 1000


def _generate_pauses() -> Iterator[bool]:
    """Yield bursts with random stall probabilities, some long enough to fill the output FIFO."""
    while True:
        stall_probability = random.choice([0, 0, 0.1, 0.5, 1])
        yield from (random.random() < stall_probability for _ in range(random.randint(1, 60)))


@cocotb.test()
async def stream_samples(dut: Any) -> None:
    logging.getLogger("cocotb").setLevel(logging.WARNING)  # INFO logs every word.
    Clock(dut.clk, _CLOCK_NS, "ns").start()
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, dut.rst)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, dut.rst)
    source.set_pause_generator(_generate_pauses())
    sink.set_pause_generator(_generate_pauses())
    dut.rst.value = 1
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0

    samples, outputs = Path("samples.bin").read_bytes(), bytearray()
    await source.send(samples)
    for _ in range(len(samples) // source.byte_lanes):
        outputs += (await with_timeout(sink.recv(), _TIMEOUT_CYCLES * _CLOCK_NS, "ns")).tdata
    await ClockCycles(dut.clk, 200)
    outputs += bytes(sink.read_nowait())  # Extra words fail the comparison.
    Path("outputs.bin").write_bytes(outputs)
