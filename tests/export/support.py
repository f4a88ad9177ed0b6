"""Small trained models, and their cores in Icarus."""

import json
import subprocess

import numpy as np

import rclab_hw
from rclab_hw.benchmarks.export import compute_expected_outputs
from rclab_hw.tasks.benchmarks import mackey_glass

WAVE = mackey_glass(700)
NOISE = np.random.default_rng(0).normal(0, 1, 700)


def train_model(run_path, data, design=None, direct=None, **options):
    design = design or rclab_hw.design("ring", nodes=5)
    with rclab_hw.connect("mock://", design) as device:
        rclab_hw.acquire(device, rclab_hw.load_stimulus(design, data, **options), run_path)
    return rclab_hw.train(run_path, direct=direct)


def compute_core_forecasts(directory, design, values):
    """Return forecasts computed only from `design` and export.json, as in docs/export.md."""
    core = json.loads((directory / "export.json").read_text())
    input_signal = np.diff(values, axis=0, prepend=values[:1]) if core["differenced"] else values
    samples = np.rint((input_signal - core["centres"]) / core["steps"]).clip(-32768, 32767)
    results = compute_expected_outputs(directory, design, samples.astype(np.int16))
    return results * core["scales"] + core["offsets"] + values @ core["level_gains"], core


def run_testbench(directory):
    sources = [*directory.glob("rtl/*.v"), *directory.glob("tb/*.v")]
    subprocess.run(["iverilog", "-g2001", "-o", "tb/sim", *sources], cwd=directory, check=True)
    return subprocess.run(["vvp", "tb/sim"], cwd=directory, capture_output=True, text=True)
