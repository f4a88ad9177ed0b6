"""Throughput of the Boolean model, and of the driver with its run file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rclab_hw.arrays import Bytes
from rclab_hw.benchmarks import Measurement, measure_wall_time_s
from rclab_hw.device.connection import connect
from rclab_hw.reservoirs.base import Core
from rclab_hw.reservoirs.boolean.core import BooleanCore
from rclab_hw.reservoirs.boolean.design import BooleanDesign
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.runs.acquisition import Stimulus, acquire


class _StubCore(BooleanCore):
    def acquire(self, payloads: Bytes, length: int) -> Bytes:
        return np.ones((len(payloads), 8 * length), np.uint8)


class _StubDesign(BooleanDesign):
    """Replaces the reservoir with a stub. The mock still parses commands and computes CRCs."""

    def create_emulator(self, seed: int, options: Mapping[str, str]) -> Core:
        return _StubCore(self, seed, options)


def run_suite(quick: bool) -> Iterator[Measurement]:
    record_count = 500 if quick else 100_000
    inputs = np.random.default_rng(0).integers(256, size=(record_count, 4, 8), dtype=np.uint8)
    for k, p in ((2, 0.688), (4, 0.5)):
        with connect("mock://", random_network(k=k, p=p)) as device:
            rate = record_count / measure_wall_time_s(lambda: device.record(inputs))
        description = f"64 nodes × 200 samples, K={k}, jitter on, through Device"
        yield Measurement(description, rate, "records/s")

    stub_design = _StubDesign(**random_network().model_dump())
    with connect("mock://", stub_design) as device, TemporaryDirectory() as directory:
        path = Path(directory, "run.h5")
        elapsed_s = measure_wall_time_s(
            lambda: acquire(device, Stimulus(inputs), path, repeats=3, force=True)
        )
    rate_mb_s = 3 * record_count * device.layout.state.nbytes / elapsed_s / 1e6
    yield Measurement("Device and run file, with a stub reservoir", rate_mb_s, "MB/s", "host")
