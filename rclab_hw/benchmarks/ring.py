"""The ring model against ReservoirPy and rclib, and the ring gateware in simulated time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rclab_hw.benchmarks import Measurement, measure_wall_time_s
from rclab_hw.benchmarks.gateware import RATED_BYTES_PER_S, measure_simulated_rate
from rclab_hw.device.connection import connect
from rclab_hw.device.driver import Device
from rclab_hw.device.protocol import Section
from rclab_hw.preprocessing.series_split import WASHOUT_STEPS
from rclab_hw.readout.regression import solvers
from rclab_hw.readout.regression.chip import ChipReadout
from rclab_hw.readout.regression.moments import Samples
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.reservoirs.ring.model import RingModel
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.tasks.benchmarks import mackey_glass
from rclab_hw.tasks.forecasting import frame_series
from rclab_hw.tasks.forecasting.training import fit_model
from rclab_hw.transport.base import Url
from rclab_hw.transport.rtl import RtlTransport

CLOCK_HZ = 50e6

_RIDGE = 1e-6
_REPEATS = 5
_PROBE = """module probe;
  always @(posedge bench.board.clk)
    if (bench.board.core.on_chip.record.store) $display("output %0d", $time);
endmodule
"""


def run_suite(quick: bool) -> Iterator[Measurement]:
    import numba  # noqa: F401  Short runs use the NumPy model unless numba is imported.

    step_count = 1_000 if quick else 10_000
    for node_count in (48, 200, 1000):
        yield _compare_with_reservoirpy(node_count, step_count)
    yield _compare_with_rclib(300, step_count)
    yield _measure_free_run(200, 10 * step_count)

    design = preset_design(nodes=20 if quick else 200)
    yield Measurement(
        f"Ring of {design.nodes}: predictions at 50 MHz",
        CLOCK_HZ / measure_clocks_per_step(design),
        "samples/s", "RTL simulation", "the paper's N clocks each", CLOCK_HZ / design.nodes,
    )  # fmt: skip
    words = np.random.default_rng(0).integers(
        -FULL_SCALE, FULL_SCALE, (100 * step_count, 1), np.int16
    )
    for link in RATED_BYTES_PER_S:
        with connect(f"rtl://?link={link}", design) as device:
            device.load(readout={Section.INTERCEPTS: bytes(4)})  # Values do not affect timing.
            rate = measure_simulated_rate(device, words[: 64 if quick else 1024], predict=True)
        description = f"Ring of {design.nodes}: predictions over the {link} link"
        yield Measurement(description, rate, "samples/s", "RTL simulation")
    with connect("mock://", design) as device:
        device.load(readout={Section.INTERCEPTS: bytes(4)})
        rate = len(words) / measure_wall_time_s(partial(device.record, words, predict=True))
    yield Measurement(f"Ring of {design.nodes}: predictions through mock://", rate, "samples/s")


def measure_clocks_per_step(design: RingDesign, step_count: int = 64) -> float:
    """Return the mean number of clock cycles between stored outputs, in RTL simulation."""
    with TemporaryDirectory() as directory:
        (probe := Path(directory) / "probe.v").write_text(_PROBE)
        transport = RtlTransport(Url.from_string("rtl://?link=sync"), design, [probe])
    with Device(transport, design) as device:
        device.load(length=step_count)
        device.program(np.ones((step_count, design.inputs), np.int16))
        device.acquire()
    times_ps = [int(line.split()[1]) for line in transport.messages if line.startswith("output")]
    assert len(times_ps) == step_count
    return (times_ps[-1] - times_ps[0]) * CLOCK_HZ / 1e12 / (step_count - 1)


def _compare_with_reservoirpy(node_count: int, step_count: int) -> Measurement:
    """Compare the same ring and signs, with ReservoirPy's sparse matrix and its default tanh."""
    from reservoirpy import mat_gen
    from reservoirpy.nodes import Reservoir

    design = preset_design("paper", nodes=node_count)
    words = np.random.default_rng(0).integers(-FULL_SCALE, FULL_SCALE, (step_count, 1), np.int16)
    peer = Reservoir(
        W=design.r * mat_gen.ring(node_count, node_count),
        Win=design.v * np.array(design.signs, float),
    )
    runs = partial(RingModel(design).run, words), partial(peer.run, words / FULL_SCALE)
    for run in runs:
        run()
    rate, peer_rate = (step_count / measure_wall_time_s(run, _REPEATS) for run in runs)
    return Measurement(
        f"Ring model, {node_count} neurons", rate, "steps/s", "model", "ReservoirPy", peer_rate
    )


def _measure_free_run(node_count: int, step_count: int) -> Measurement:
    """Time all of `predict_series` against an ESN of equal size that is called once per step."""
    from reservoirpy.nodes import Reservoir, Ridge

    values, design = (
        mackey_glass(3000)[:, None],
        preset_design(nodes=node_count, activation="smooth"),
    )
    series = frame_series(design, values)
    model = fit_model(design, series, design.modelled_states(series.inputs[:]), direct=False)
    reservoir, readout = Reservoir(node_count, sr=0.9, seed=0), Ridge(_RIDGE)
    readout.fit(reservoir.run(values[:-1]), values[1:], warmup=WASHOUT_STEPS)

    def run_peer() -> None:
        value = values[-1]
        for _ in range(step_count // 100):
            value = readout.step(reservoir.step(value))

    with connect("mock://", design) as device:
        run_rclab = partial(model.predict_series, device, values, free_run=step_count)
        run_rclab()
        return Measurement(
            f"Ring of {node_count}: a free run through mock://",
            step_count / measure_wall_time_s(run_rclab, _REPEATS),
            "steps/s", "model", "ReservoirPy",
            step_count // 100 / measure_wall_time_s(run_peer, _REPEATS),
        )  # fmt: skip


def _compare_with_rclib(node_count: int, step_count: int) -> Measurement:
    """Time fit and predict against rclib's random reservoir with one edge per neuron."""
    import rclib

    values = mackey_glass(2 * step_count + 1)[:, None]

    def run_rclab() -> None:
        design = preset_design(nodes=node_count)
        series, ring = frame_series(design, values, train_fraction=0.5), RingModel(design)
        samples = Samples(ring.run(series.inputs[:step_count]), *series.get_training_targets())
        fit = solvers.fit(samples, ridge=_RIDGE * FULL_SCALE**2)
        readout = ChipReadout.from_linear(fit.linear, fit.moments.feature_means)
        readout.predict(ring.run(series.inputs[step_count:]))

    def run_peer() -> None:
        model = rclib.ESN()
        model.add_reservoir(
            rclib.reservoirs.RandomSparse(node_count, 0.875, sparsity=1 / node_count)
        )
        model.set_readout(rclib.readouts.Ridge(_RIDGE, include_bias=True))
        model.fit(values[:step_count], values[1 : step_count + 1], washout_len=WASHOUT_STEPS)
        model.predict(values[step_count:])

    run_rclab()
    run_peer()
    return Measurement(
        f"Ring of {node_count}: fit on {step_count:,} steps, then predict as many",
        measure_wall_time_s(run_rclab, _REPEATS), "s", "model", "rclib",
        measure_wall_time_s(run_peer, _REPEATS),
    )  # fmt: skip
