"""Gateware throughput in simulated time, and the speed of mock:// against Icarus."""

from collections.abc import Iterator

import numpy as np

from rclab_hw.arrays import Bytes
from rclab_hw.benchmarks import Measurement, measure_wall_time_s
from rclab_hw.device.connection import connect
from rclab_hw.device.driver import Device
from rclab_hw.device.protocol import Command, Section
from rclab_hw.reservoirs.base import ReadoutCapacity
from rclab_hw.reservoirs.boolean.design import BooleanDesign
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.transport.rtl import RtlTransport

RATED_BYTES_PER_S = {"async": 8e6, "sync": 40e6, "uart": 1.2e6}

# A record's last USB packet is short, so the FT232H holds it until its latency timer expires.
# rtl:// has no such timer, and this is its shortest setting.
_LATENCY_TIMER_S = 1e-3
_SOURCE = "RTL simulation"


def run_suite(quick: bool) -> Iterator[Measurement]:
    design = random_network()
    inputs = _generate_inputs(design, 4 if quick else 24)
    for link, rated_bytes_per_s in RATED_BYTES_PER_S.items():
        with connect(f"rtl://?link={link}", design) as device:
            pipelined_rate = measure_simulated_rate(device, inputs)
            round_trip_s = _measure_round_trip_s(device, inputs[0]) + _LATENCY_TIMER_S
            record_bytes = device.layout.compute_reply_bytes(Command.SEND)
        utilisation = 100 * pipelined_rate * record_bytes / rated_bytes_per_s
        yield Measurement(
            f"Payload utilisation of the {link} link's {rated_bytes_per_s / 1e6:g} MB/s",
            utilisation,
            "%",
            _SOURCE,
        )
        yield Measurement(
            f"Records of 1,600 bytes over the {link} link", pipelined_rate, "records/s", _SOURCE,
            "a round trip each, with a 1 ms latency timer", 1 / round_trip_s,
        )  # fmt: skip

    yield _measure_on_chip_readout(quick)

    mock_inputs = _generate_inputs(design, 2_000 if quick else 50_000)
    with connect("mock://", design) as mock, connect("rtl://?link=sync", design) as rtl:
        mock.record(inputs)  # Compiles the model.
        mock_rate = len(mock_inputs) / measure_wall_time_s(lambda: mock.record(mock_inputs))
        rtl_rate = len(inputs) / measure_wall_time_s(lambda: rtl.record(inputs))
    yield Measurement(
        "Simulated board, 64 nodes × 200 samples", mock_rate, "records/s", "model",
        "the Verilog in Icarus", rtl_rate,
    )  # fmt: skip


def measure_simulated_rate(device: Device, inputs: Bytes, predict: bool = False) -> float:
    """Return the inputs that an rtl:// device processes per second of simulated time."""
    started_s = _get_simulated_time_s(device)
    device.record(inputs, predict=predict)
    return len(inputs) / (_get_simulated_time_s(device) - started_s)


def _measure_on_chip_readout(quick: bool) -> Measurement:
    design = random_network(readout=ReadoutCapacity(samples=24), encoding={"size": 19})
    inputs = _generate_inputs(design, 20 if quick else 400)
    with connect("rtl://", design) as device:
        device.load(readout={Section.INTERCEPTS: bytes(40)})  # Values do not affect timing.
        prediction_rate = measure_simulated_rate(device, inputs, predict=True)
        record_rate = measure_simulated_rate(device, inputs[: len(inputs) // 10])
    return Measurement(
        "On-chip predictions over the async link, 64 nodes and 6 words", prediction_rate,
        "images/s", _SOURCE, "full records", record_rate,
    )  # fmt: skip


def _measure_round_trip_s(device: Device, words: Bytes) -> float:
    """Time one program, acquire and send without pipelining, as the paper's host did."""
    request = bytes([Command.PROGRAM, *words.tobytes(), Command.ACQUIRE, Command.SEND])
    started_s, remaining_bytes = (
        _get_simulated_time_s(device),
        device.layout.compute_reply_bytes(Command.SEND),
    )
    device.pipe.write(memoryview(request), device.pipe.timeout_s)
    while remaining_bytes and (chunk := device.pipe.read(remaining_bytes, device.pipe.timeout_s)):
        remaining_bytes -= len(chunk)
    return _get_simulated_time_s(device) - started_s


def _get_simulated_time_s(device: Device) -> float:
    assert isinstance(device.pipe, RtlTransport)
    device.pipe.wait_until_idle()
    return device.pipe.simulated_time_s


def _generate_inputs(design: BooleanDesign, record_count: int) -> Bytes:
    shape = (record_count, design.words, design.word_bytes)
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
