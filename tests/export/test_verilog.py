"""The exported Verilog in simulators, a linter and a synthesiser."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import rclab_hw
from rclab_hw.codegen import sources
from rclab_hw.codegen.adder_tree import AdderTrees
from rclab_hw.codegen.arithmetic import Core
from rclab_hw.readout.regression.chip import MAX_WEIGHT, ChipReadout
from tests.export.support import run_testbench
from tests.reservoirs.ring.support import create_random_design

RING = rclab_hw.design("ring", nodes=3, bits=12, v=0.75)
MUTATIONS = [
    ("export_queue", "ALMOST_FULL_LEVEL = 28", "ALMOST_FULL_LEVEL = 31"),
    ("export_adder", "SUBTRACTS ? a - b", "SUBTRACTS ? b - a"),
    ("export_subtree", ".right(node[2*i+1])", ".right(node[2*i])"),
    ("export_readout", "ADDERS[16] ?", "!ADDERS[16] ?"),
    ("rclab_model", "queue_valid && !rst", "queue_valid"),
    ("rclab_model", "queue_ready && !rst", "queue_ready"),
    ("export_ring", "{clear, step} <= {rst, valid_pipeline}", "{clear, step} <= {rst, 1'b1}"),
    ("export_ring", "sample_valid && !rst", "sample_valid === 1'b1"),
    ("export_taps", "else if (valid_pipeline[1])", "else"),
    ("rclab_model", "s_axis_tvalid && s_axis_tready", "s_axis_tvalid"),
]


@pytest.fixture(autouse=True)
def _shorten_vectors(monkeypatch):
    monkeypatch.setattr(sources, "VECTOR_STEPS", 200)


def write_core(directory, design, weights, taps=0, has_ring=True, **options):
    """Write a core with arbitrary `weights`, without training a model."""
    weights, ones = np.array(weights, np.int32), np.ones(len(weights))
    intercepts = np.random.default_rng(0).integers(-(2**30), 2**30, len(weights), np.int32)
    readout = ChipReadout(weights, intercepts, ones, ones)
    core = Core(design, design.nodes * has_ring, taps, readout, np.zeros(0))
    for name, text in sources.generate_files(core, AdderTrees.from_core(core), **options).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


@pytest.fixture
def small_core(tmp_path):
    return write_core(tmp_path / "core", RING, [[-3000, 7, 40960, 9, -1]], taps=2)


def assert_passes_and_lints(directory):
    result = run_testbench(directory)
    assert result.returncode == 0 and "PASS" in result.stdout, result.stdout
    lint = ["verilator", "--lint-only", "-Wall", "--default-language", "1364-2001"]
    subprocess.run([*lint, *directory.glob("rtl/*.v")], check=True)


def assert_fails(directory):
    result = run_testbench(directory)
    assert result.returncode == 1 and "FAIL" in result.stdout and "PASS" not in result.stdout


@pytest.mark.parametrize("seed", range(4))
def test_extreme_weights_are_exact_and_lint_clean(seed, tmp_path):
    design, taps = create_random_design(seed, nodes=1 + seed), seed % 3
    choices = [MAX_WEIGHT, -MAX_WEIGHT, 0x15555, -(2**16), -1, 0]
    shape = design.outputs, design.nodes + taps * design.inputs
    weights = np.random.default_rng(seed).choice(choices, shape)
    assert_passes_and_lints(write_core(tmp_path, design, weights, taps))


@pytest.mark.parametrize("weights", [[[0, 0]], [[-4, 0], [0, 0], [-1, -1]]])
def test_core_without_ring_or_terms_passes(weights, tmp_path):
    assert_passes_and_lints(write_core(tmp_path, RING, weights, taps=2, has_ring=False))


def test_readout_with_several_subtrees_is_exact(tmp_path):
    weights = np.random.default_rng(0).integers(-MAX_WEIGHT, MAX_WEIGHT, (2, 100))
    weights[1, 50:] = 0  # About 600 and 300 terms, so some of the subtrees are empty.
    assert_passes_and_lints(write_core(tmp_path, RING, weights, taps=97))
    assert "TOP_LEVELS = 2;" in (tmp_path / "rtl/rclab_model.v").read_text()


def test_testbench_checks_tlast(tmp_path):
    assert_passes_and_lints(write_core(tmp_path, RING, [[-3000, 7, 40960]], tlast=True))
    path = tmp_path / "rtl/rclab_model.v"
    path.write_text(path.read_text().replace("{last[STAGES-1],", "{last[STAGES-2],"))
    assert "FAIL: tlast mismatch" in run_testbench(tmp_path).stdout


def test_testbench_fails_on_changed_or_missing_vectors(small_core):
    path = small_core / "tb/vectors.hex"
    lines = path.read_text().splitlines()
    for bit in (15, 16):  # A sample's sign, and a result's lowest bit.
        changed = f"{int(lines[-1], 16) ^ 1 << bit:012x}"
        path.write_text("\n".join([*lines[:-1], changed]))
        assert_fails(small_core)
    path.unlink()
    assert_fails(small_core)


def test_testbench_fails_on_off_by_one_weight(small_core, tmp_path):
    assert_passes_and_lints(small_core)
    for change in np.eye(5, dtype=int):
        other = write_core(tmp_path / "other", RING, [np.add([-3000, 7, 40960, 9, -1], change)], 2)
        shutil.copy(small_core / "tb/vectors.hex", other / "tb")
        result = run_testbench(other)
        assert result.returncode == 1 and "result mismatch" in result.stdout


@pytest.mark.parametrize(
    "table", ["R", "V", "BIASES", "CONNECTIONS", "SIGNS", "INTERCEPTS", "get_terms"]
)
def test_testbench_fails_on_edited_parameter(table, small_core):
    path = small_core / "rtl/rclab_model.v"
    pattern = rf"(?s)(?<= {table} = {{\n)(.*?'h(?!0_).)"  # Skips the padding of a row of terms.
    before, digit, after = re.split(pattern, path.read_text(), maxsplit=1)
    path.write_text(f"{before}{digit[:-1]}{int(digit[-1], 16) ^ 1:x}{after}")
    assert_fails(small_core)


@pytest.mark.parametrize(("module", "old", "new"), MUTATIONS)
def test_testbench_detects_mutation(module, old, new, small_core):
    path = small_core / f"rtl/{module}.v"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert_fails(small_core)


@pytest.mark.parametrize(
    "synthesis",
    [
        "synth_ecp5",
        "synth_ice40 -dsp",
        "synth_xilinx -family xc7",
        "synth_intel -family cycloneive",
    ],
)
def test_yosys_maps_core_without_multipliers(synthesis, tmp_path):
    design = RING.replace(signs=[[1], [-1]], biases=[0, 999], bits=6, activation="smooth")
    write_core(tmp_path, design, [[-3 << 10, 1 << 12, 1 << 11]], taps=1)
    script = f"read_verilog -defer rtl/*.v; {synthesis} -top rclab_model; tee -o cells stat"
    subprocess.run(["yosys", "-qq", "-p", script], cwd=tmp_path, check=True)
    cells = re.findall(r"^ {5}(\S+) +\d+$", (tmp_path / "cells").read_text(), re.M)
    assert any(re.search("lut|lcell", name, re.I) for name in cells)
    # The shift-and-add module's own cells are listed too.
    primitives = [name for name in cells if "ring_multiply" not in name]
    assert not any(re.search(r"^\$(?!paramod|not)|mul|dsp|mac", name, re.I) for name in primitives)
