"""Fault injection: link faults and killed recorders, verified against NumPy reference states."""

import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep
from typing import Any

import h5py
import numpy as np

from rclab_hw.arrays import Array, pack_bits, unpack_bits
from rclab_hw.benchmarks import Measurement
from rclab_hw.device.connection import connect, open_transport
from rclab_hw.device.driver import Device
from rclab_hw.errors import LinkError, ToolError
from rclab_hw.reservoirs.base import Design
from rclab_hw.reservoirs.boolean.networks import custom_network
from rclab_hw.reservoirs.boolean.series.design import BooleanSeriesDesign
from rclab_hw.reservoirs.ring.presets import create_random_ring
from rclab_hw.runs import open_run
from rclab_hw.runs.acquisition import Stimulus, acquire
from rclab_hw.transport.mock.transport import MockTransport

_FAULT_RATES = {
    **{f"{kind}_to_board": 2e-3 for kind in ("lose", "extra", "flip")},
    **{f"{kind}_to_host": 1e-3 for kind in ("lose", "extra", "flip")},
    "stall": 2e-4,
}
"""Probabilities per byte. At much higher rates the driver aborts, as designed."""
_FAULT_PROFILES = [*({name: rate} for name, rate in _FAULT_RATES.items())]
_FAULT_PROFILES.append({name: rate / 4 for name, rate in _FAULT_RATES.items()})
_TIMEOUT_S = 0.005
_FAULTY_ATTEMPTS = 20
_MAX_KILL_DELAY_S = 0.06


@dataclass(frozen=True)
class Case:
    """A design, its inputs and its expected states. Every (input, state) pair is unique."""

    name: str
    design: Design
    inputs: Array
    states: Array


def create_boolean_case(record_count: int) -> Case:
    """Eight nodes copy their inputs. Eight more are functions of those, one sample later."""
    rng = np.random.default_rng(0)
    sources = np.array([rng.permutation(np.delete(range(8), i % 8))[:2] for i in range(16)])
    truth_tables = np.concatenate([np.zeros(8, int), 2 * rng.integers(1, 8, 8)])
    design = custom_network(
        sources, truth_tables, 11, samples=10, encoding={"size": 8}, loadable=True
    )
    inputs = pack_bits(rng.random((record_count, design.words, design.nodes)) < 0.5)
    injected_bits = np.zeros((record_count, design.samples, design.nodes), np.uint8)
    injected_bits[:, : design.words] = unpack_bits(inputs, design.nodes)
    lut_addresses = np.roll(injected_bits, 1, axis=1)[..., sources] @ [1, 2]
    return Case(
        "Boolean network",
        design,
        inputs,
        pack_bits(injected_bits | truth_tables >> lut_addresses & 1),
    )


def create_boolean_series_case(step_count: int) -> Case:
    """Eight nodes threshold an input. Eight more are functions of those, three steps later."""
    rng = np.random.default_rng(0)
    sources, truth_tables = rng.integers(8, size=(16, 2)), np.repeat([0, 6, 8], [8, 4, 4])
    thresholds, channels = rng.integers(-20_000, 20_000, 16), np.arange(16) % 2
    design = BooleanSeriesDesign(
        sources=sources.tolist(), tables=truth_tables.tolist(), delay_pairs=[(32, 32)] * 16,
        channels=channels.tolist(), thresholds=thresholds.tolist(), senses=[1] * 8 + [0] * 8,
        loadable=True,
    )  # fmt: skip
    inputs = rng.integers(-32768, 32768, (step_count, 2)).astype("<i2")
    injected_bits = (inputs[:, channels] >= thresholds) * design.senses
    lut_addresses = np.pad(injected_bits, ((3, 0), (0, 0)))[:-3, sources] @ [1, 2]
    states = pack_bits(injected_bits | truth_tables >> lut_addresses & 1)
    return Case("Boolean network for series", design, inputs, states)


def create_ring_case(step_count: int) -> Case:
    """Create a ring with r = 1/2 and v = 1, whose update is a shift and two additions."""
    design = create_random_ring(6, 2, r=0.5, v=1.0, bias=0.2, loadable=True)
    inputs = np.random.default_rng(0).integers(-12_000, 12_000, (step_count, 2)).astype("<i2")
    states = inputs.astype(int) @ np.array(design.signs).T + design.biases
    previous_state = np.zeros(design.nodes, int)
    for step in range(step_count):
        previous_state = states[step] = (states[step] + (np.roll(previous_state, 1) >> 1)).clip(
            -32768, 32767
        )
    return Case("Ring", design, inputs, states.astype("<i2"))


def run_suite(quick: bool) -> Iterator[Measurement]:
    fault_count, kill_count = (300, 4) if quick else (50_000, 100)
    for create_case in (create_boolean_case, create_boolean_series_case, create_ring_case):
        with TemporaryDirectory() as directory:
            path = Path(directory, "run.h5")
            case = create_case(400 if quick else 2000)
            counts = _record_with_link_faults(case, path, fault_count)
            counts.update(_record_with_kills(create_case(20_000), path, kill_count))
        for counter_name in (
            "link faults injected", "recoveries", "resumes after a lost link", "kills",
            "records checked", "wrong records", "lost records", "doubled records",
        ):  # fmt: skip
            yield Measurement(f"{case.name}: {counter_name}", counts[counter_name], "")


def audit_run(case: Case, path: Path, committed_row_count: int) -> Counter[str]:
    """Count the errors in a run whose recorder reported `committed_row_count` rows as saved."""

    def serialize_records(inputs: Array, states: Array) -> list[bytes]:
        return [
            input_row.tobytes() + state_row.tobytes()
            for input_row, state_row in zip(inputs, states, strict=True)
        ]

    with h5py.File(path) as file:
        actual_records = serialize_records(file["inputs"][:], file["states"][:])
    expected_count = max(committed_row_count, len(actual_records))
    expected_records = serialize_records(case.inputs[:expected_count], case.states[:expected_count])
    return Counter(
        {
            "records checked": len(actual_records),
            "wrong records": sum(
                a != b for a, b in zip(actual_records, expected_records, strict=False)
            ),
            "lost records": len(set(expected_records) - set(actual_records)),
            "doubled records": len(actual_records) - len(set(actual_records)),
        }
    )


def _record_with_link_faults(case: Case, path: Path, fault_count: int) -> Counter[str]:
    """Record repeatedly, cycling through each type of fault and then all types combined."""
    with connect(_build_url(case, {}), case.design) as device:
        device.record(case.inputs[:1])  # JIT compilation would otherwise cause a timeout.
    counts: Counter[str] = Counter()
    seeds, run_count = count(), 0
    while counts["link faults injected"] < fault_count or run_count < len(_FAULT_PROFILES):
        options = _FAULT_PROFILES[run_count % len(_FAULT_PROFILES)] | {
            "stall_s": 1.5 * _TIMEOUT_S,
            "short_reads": 900,
        }
        path.unlink(missing_ok=True)
        for attempt in count():
            disconnect_options = (
                {"unplug_after": 3000} if run_count % 3 == 0 and not attempt else {}
            )
            link_options = options | disconnect_options if attempt < _FAULTY_ATTEMPTS else {}
            if _record_once(case, path, link_options | {"seed": next(seeds)}, counts):
                break
            if not link_options:
                raise ToolError(f"The {case.name} run failed with fault injection disabled.")
            counts["resumes after a lost link"] += 1
        counts.update(audit_run(case, path, len(case.inputs)))
        run_count += 1
    return counts


def _record_once(case: Case, path: Path, options: dict[str, float], counts: Counter[str]) -> bool:
    """Return whether the run is now complete."""
    url = _build_url(case, options)
    transport, is_complete = open_transport(url, case.design), False
    assert isinstance(transport, MockTransport)
    timeout_s = _TIMEOUT_S if "stall_s" in options else None
    with (
        suppress(LinkError),
        closing(Device(transport, case.design, url=url, timeout_s=timeout_s)) as device,
    ):
        try:
            acquire(device, Stimulus(case.inputs), path, resume=True, durable=False)
            is_complete = True
        finally:
            counts["recoveries"] += device.counters.faults
    counts["link faults injected"] += transport.faults_injected
    return is_complete


def _record_with_kills(case: Case, path: Path, kill_count: int) -> Counter[str]:
    """Kill recorders after seeded random delays. Each resumes the previous one's run file."""
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    counts: Counter[str] = Counter()
    rng = np.random.default_rng(0)
    path.unlink(missing_ok=True)
    while counts["kills"] < kill_count:
        saved_row_count = context.Value("q", -1, lock=False)
        recorder = context.Process(
            target=_record_with_rate_limit, args=(case, path, saved_row_count)
        )
        recorder.start()
        while saved_row_count.value < 0 and recorder.is_alive():
            sleep(0.001)
        sleep(rng.uniform(0, _MAX_KILL_DELAY_S))
        was_running = recorder.is_alive()
        recorder.kill()
        recorder.join()
        if not was_running and recorder.exitcode:
            raise ToolError(f"Resuming a killed run failed with exit code {recorder.exitcode}.")
        counts["kills"] += recorder.exitcode != 0
        counts.update(audit_run(case, path, saved_row_count.value))
        with open_run(path) as run:
            run.verify()
        if run.complete:
            path.unlink()
    _record_with_rate_limit(case, path, context.Value("q", 0, lock=False))
    counts.update(audit_run(case, path, len(case.inputs)))
    return counts


def _record_with_rate_limit(case: Case, path: Path, saved_row_count: Any) -> None:
    def report_progress(stage: str, done: int, total: int) -> None:
        saved_row_count.value = done

    with connect(_build_url(case, {"rate_mb_s": 2}), case.design) as device:
        acquire(device, Stimulus(case.inputs), path, resume=True, progress=report_progress)


def _build_url(case: Case, options: dict[str, float]) -> str:
    timing_options = {"jitter_ns": 0} if case.design.kind == "boolean" else {}
    return "mock://?" + "&".join(
        f"{name}={value}" for name, value in (options | timing_options).items()
    )
