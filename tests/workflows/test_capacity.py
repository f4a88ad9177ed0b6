import json

import numpy as np
import pandas as pd
import pytest

import rclab_hw
from rclab_hw.errors import RclabError
from rclab_hw.reservoirs.boolean.presets import preset_design
from rclab_hw.workflows.analyses.capacity import create_random_stimulus

RING = rclab_hw.design("ring", nodes=12)
FAST_OPTIONS = {"degree": 2, "delays": 20}


def analyze_capacity(*runs, **options):
    return rclab_hw.analyze("capacity", *runs, **FAST_OPTIONS | options).report


def test_ring_configured_as_delay_line_has_only_linear_capacity():
    delay_line = RING.replace(signs=[[1]] + [[0]] * 11, biases=[0] * 12, r=0.5, v=1.0)
    report = analyze_capacity(design=delay_line, steps=2000)
    assert report["memory_capacity"] == pytest.approx(12, abs=0.01)
    assert report["capacity_by_degree"] == {"1": report["memory_capacity"], "2": 0}


def test_ring_without_biases_has_no_even_degree_capacity():
    unbiased_ring = rclab_hw.design("ring", "paper", nodes=40)
    by_degree = analyze_capacity(design=unbiased_ring, steps=4000, degree=3)["capacity_by_degree"]
    assert by_degree["2"] == 0 < by_degree["3"]


def test_boolean_delay_lines_have_unit_capacity_per_tap():
    lanes = preset_design("series", nodes=60, taps=3, gated=0)
    report = analyze_capacity(design=lanes, steps=2000)
    assert report["memory_curve"] == pytest.approx([1, 1, 1, 0, 0], abs=0.02)
    assert report["nodes"] == 60


def test_reports_are_equal_for_mock_rtl_run_file_and_external_states(tmp_path):
    expected = analyze_capacity(design=RING, steps=600)
    assert analyze_capacity(design=RING, steps=600, device="rtl://") == expected | {"source": "rtl"}
    with rclab_hw.connect("mock://", RING) as device:
        rclab_hw.acquire(device, create_random_stimulus(RING, steps=600), tmp_path / "run.h5")
    assert analyze_capacity(tmp_path / "run.h5") == expected
    with rclab_hw.open_run(tmp_path / "run.h5") as run:
        states, inputs = run.states[:], run.inputs[:]
    external = analyze_capacity(states, data=inputs)
    assert external.pop("schema")["inputs"] == ["column 1"]
    assert external == expected | {"source": "external"}
    result = rclab_hw.analyze("capacity", [states, states[:, :2]], data=inputs, **FAST_OPTIONS)
    assert result.table.groupby("reservoir")["nodes"].max().tolist() == [12, 2]


def test_capacity_command_reads_inputs_and_states_from_one_table(rclab, tmp_path):
    inputs = np.random.default_rng(0).normal(size=1000)
    taps = {f"tap {delay}": np.roll(inputs, delay) for delay in range(1, 6)}
    pd.DataFrame({"time": np.arange(1000), "in": inputs} | taps).to_csv(tmp_path / "t", index=False)
    options = ("t", "--data", "t", "--column", "in", "--json")
    report = json.loads(rclab("analyze", "capacity", *options).stdout)
    assert (report["memory_capacity"], report["kernel_rank"], report["nodes"]) == (5, 5, 5)
    assert report["memory_curve"] == [0, 1, 1, 1, 1, 1, 0, 0]
    assert pd.read_csv(tmp_path / "capacity.csv")["capacity"].sum() == 5
    assert (tmp_path / "capacity.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("runs", "options", "message"),
    [
        ((), {}, "requires a `design`"),
        ((), {"design": rclab_hw.design("boolean")}, "takes images"),
        ((), {"design": RING, "k": 2}, "`k` does not apply"),
        ((), {"design": RING, "data": np.ones(9)}, "`data` does not apply"),
        # The invalid device URL shows that these are rejected before recording starts.
        ((), {"design": RING, "device": "none://", "degree": 10}, "`degree` must be from 1 to 9"),
        ((), {"design": RING, "device": "none://", "steps": 2_000_001}, "up to 2,000,000 steps"),
        (
            (),
            {
                "design": rclab_hw.design("ring", nodes=1000),
                "device": "none://",
                "steps": 10**6 + 1,
            },
            "1,000 nodes supports up to 1,000,000 steps",
        ),
        (np.ones((9, 2)), {}, "pass their inputs with `data`"),
        (np.eye(9), {"data": np.ones(9), "steps": 5}, "`steps` does not apply"),
        (np.eye(9), {"data": np.ones(8)}, "9 rows of states and 8"),
    ],
    ids=[
        "no_design",
        "image_design",
        "k",
        "data_with_design",
        "degree_too_high",
        "too_many_steps",
        "too_many_values",
        "states_without_data",
        "steps_with_states",
        "length_mismatch",
    ],
)
def test_capacity_rejects_invalid_options(runs, options, message):
    with pytest.raises(RclabError, match=message):
        analyze_capacity(runs, **options)


def test_time_column_and_ignore_exclude_columns_from_the_states(rclab, tmp_path):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=1000)
    taps = {f"tap {delay}": np.roll(inputs, delay) for delay in (1, 2)}
    columns = {"in": inputs, "a": 5 + 2 * np.arange(1000), "b": rng.normal(size=1000)} | taps
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
    command = "analyze capacity t.csv --data t.csv --column in --time-column a --ignore b --json"
    report = json.loads(rclab(*command.split()).stdout)
    assert (report["nodes"], report["memory_capacity"]) == (2, 2)
    assert report["schema"]["time"] == ["a"]
