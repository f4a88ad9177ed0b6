"""Verifies exported cores against the software model, under random AXI-Stream stalls."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import rclab_hw
from rclab_hw.arrays import Array
from rclab_hw.benchmarks import Measurement
from rclab_hw.codegen.sources import generate_test_samples
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.reservoirs.ring.search import R_VALUES, V_VALUES
from rclab_hw.support.files import read_json
from rclab_hw.tasks.benchmarks import mackey_glass

_SOURCE = "RTL simulation"
_TRAINING_STEPS = 600


def run_suite(quick: bool) -> Iterator[Measurement]:
    model_count, step_count = (2, 300) if quick else (20, 10_000)
    mismatch_count = 0
    for seed in range(model_count):
        with TemporaryDirectory() as temporary_directory:
            directory = Path(temporary_directory, "core")
            model = train_random_model(seed, Path(temporary_directory, "run.h5"))
            rclab_hw.export(model, directory, weight_bits=16 - 2 * seed % 9, max_error_ratio=np.inf)
            assert isinstance(model.design, RingDesign)
            samples = generate_test_samples(step_count, model.design.inputs, seed=seed + 1)
            expected_outputs = compute_expected_outputs(directory, model.design, samples)
            actual_outputs = simulate_core(directory, samples, seed).reshape(expected_outputs.shape)
            mismatch_count += int((actual_outputs != expected_outputs).any(axis=1).sum())
    description = (
        f"Incorrect outputs of {model_count} exported cores, "
        f"{step_count:,} steps each under random stalls"
    )
    yield Measurement(description, mismatch_count, "", _SOURCE)


def train_random_model(seed: int, run_path: Path) -> rclab_hw.Model:
    """Seeds 0 to 15 cover every pair of 1 to 4 inputs and outputs, and widths of 8 to 16 bits."""
    rng = np.random.default_rng(seed)
    input_count, output_count = 1 + seed % 4, 1 + (seed + seed // 4) % 4
    design = rclab_hw.design(
        "ring", nodes=int(rng.integers(3, 9)), seed=seed, inputs=input_count, bits=8 + seed % 9,
        r=float(rng.choice(R_VALUES)), v=float(rng.choice(V_VALUES)),
        activation="smooth" if (seed + seed // 8) % 2 else "clip",
    )  # fmt: skip
    series = mackey_glass(_TRAINING_STEPS * input_count).reshape(input_count, -1).T
    stimulus = rclab_hw.load_stimulus(
        design, series + rng.normal(0, 0.01, series.shape), column=list(range(1, input_count + 1)),
        target=1, horizon=range(1, output_count + 1), difference=seed % 5 == 1,
    )  # fmt: skip
    with rclab_hw.connect("mock://", design) as device:
        rclab_hw.acquire(device, stimulus, run_path)
    return rclab_hw.train(run_path, direct=seed % 3 == 1)


def compute_expected_outputs(directory: Path, design: RingDesign, samples: Array) -> Array:
    """Apply the weights in export.json to the model's states. The shape is (steps, outputs)."""
    metadata = read_json(directory / "export.json", "an export", 1)
    features = [design.modelled_states(samples)[:, : metadata["nodes"]]]
    features += [
        np.pad(samples, ((delay, 0), (0, 0)))[: len(samples)] for delay in range(metadata["taps"])
    ]
    sums = np.hstack(features).astype(np.int64) @ np.array(metadata["weights"]).T
    return np.asarray((sums >> 14) + metadata["intercepts"])


def simulate_core(directory: Path, samples: Array, seed: int) -> Array:
    """Simulate the core in `directory` with cocotb and Icarus, and return its output words."""
    from cocotb_tools.runner import get_runner

    build_directory, runner = directory / "cocotb", get_runner("icarus")
    runner.build(
        sources=sorted(directory.glob("rtl/*.v")), hdl_toplevel="rclab_model",
        build_dir=build_directory, timescale=("1ns", "1ns"), log_file=directory / "build.log",
    )  # fmt: skip
    (build_directory / "samples.bin").write_bytes(samples.astype("<i2").tobytes())
    runner.test(
        f"{__package__}.axi_stalls", "rclab_model", seed=seed, log_file=build_directory / "test.log"
    )
    return np.fromfile(build_directory / "outputs.bin", "<i4")
