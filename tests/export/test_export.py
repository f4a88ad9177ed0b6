"""An export's report is accurate, and invalid exports are rejected."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rclab_hw
from rclab_hw.codegen.adder_tree import AdderTrees, decompose_signed_digits
from rclab_hw.codegen.arithmetic import Core
from rclab_hw.errors import DataError, DesignError, OutputError, UsageError
from rclab_hw.readout.regression.chip import ChipReadout, round_weights
from rclab_hw.readout.regression.moments import Moments
from rclab_hw.runs.model import Model
from tests.export.support import NOISE, WAVE, compute_core_forecasts, train_model

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/stored/1"
DRIFTING = WAVE + np.linspace(0, 3, len(WAVE))
SQUARED = np.convolve(NOISE, [1, 0.5], "full")[:-1] + 0.3 * np.roll(NOISE, 1) ** 2
CASES = {
    "ring alone": ({"x": WAVE}, {"direct": False}),
    "changes alone": ({"x": DRIFTING}, {"direct": False, "difference": True}),
    "filter": ({"x": WAVE}, {"horizon": [1, 4]}),
    "filter of changes": ({"x": DRIFTING, "y": 9 - WAVE**2}, {"difference": True}),
    "no ring": ({"x": NOISE.cumsum() % 1 + np.sin(np.arange(700))}, {"difference": False}),
    "target's past": (
        {"x": NOISE, "y": SQUARED},
        {"column": "x", "target": "y", "difference": False},
    ),
}


def train_case(name, directory):
    table, options = CASES[name]
    inputs = np.array([table[each] for each in options.get("column", table)]).T
    design = rclab_hw.design("ring", nodes=12, inputs=inputs.shape[1])
    return train_model(directory / "run.h5", table, design, **options), inputs


@pytest.mark.parametrize("name", CASES)
def test_core_matches_model_and_reported_score(name, tmp_path):
    model, values = train_case(name, tmp_path)
    with rclab_hw.open_run(tmp_path / "run.h5") as run:
        targets, states, known = run.targets[:], run.states[:], run.column("known")[:]
    test = slice(model.preprocessor.split.first_test_step, -max(model.preprocessor.split.horizons))

    for bits in (7, 18):
        report = rclab_hw.export(
            model, tmp_path / "core", weight_bits=bits, max_error_ratio=np.inf, force=True
        )
        forecasts, core = compute_core_forecasts(tmp_path / "core", model.design, values)
        nmse = ((forecasts - targets)[test] ** 2).mean(axis=0) / targets[test].var(axis=0)
        assert report["nmse"] == pytest.approx(nmse.mean(), rel=1e-9)
        assert not (np.array(core["weights"]) % 2 ** (18 - bits)).any()

    taps = model.report["baseline_taps"]
    past = np.lib.stride_tricks.sliding_window_view(known, taps, axis=0)
    forecaster = model.inputs_only_forecaster or model.forecaster
    expected = forecaster.predict(states[taps - 1 :], past.reshape(len(past), -1))
    np.testing.assert_allclose(forecasts[taps - 1 :], expected, atol=2e-3 * np.nanstd(targets))
    assert (core["taps"] == 0) == name.endswith("alone") or name == "target's past"
    assert core["nodes"] == 0 or name != "no ring"
    assert ("the core has none" in report["contents"]) == (core["nodes"] == 0)
    assert ("left_to_you" in report) == ("changes" in name)
    assert ("the past of y" in report.get("left_out", "")) == (name == "target's past")


def test_plain_core_matches_on_chip_readout(tmp_path):
    model, _ = train_case("ring alone", tmp_path)
    rclab_hw.export(model, tmp_path / "core")
    lines = (tmp_path / "core/tb/vectors.hex").read_text().splitlines()[1:]
    results, samples = np.array([[int(word, 16) for word in x.split("_")] for x in lines]).T
    with rclab_hw.connect("mock://", model.design) as device:
        model.prepare_device(device, on_chip=True)
        on_chip = device.record(samples.astype(np.int16)[:, None], predict=True)
    np.testing.assert_array_equal(on_chip[:, 0], results.astype(np.int32))


def test_quantization_saves_cells_and_beats_plain_rounding(tmp_path):
    model = train_model(tmp_path / "run.h5", WAVE, rclab_hw.design("ring", nodes=40), direct=False)
    full = rclab_hw.export(model, tmp_path / "full")
    narrow = rclab_hw.export(model, tmp_path / "narrow", weight_bits=5, max_error_ratio=np.inf)
    assert full["nmse"] == pytest.approx(model.report["nmse"])
    assert narrow["cells"] < 0.8 * full["cells"]

    readout = model.forecaster.readout
    quantized, steps = round_weights(readout.weights.T * readout.scales / 2**14, 5)
    with rclab_hw.open_run(tmp_path / "run.h5") as run:
        plain, targets = run.states[525:-1] @ (quantized * steps), run.targets[525:-1]
    assert narrow["nmse"] < 0.8 * np.var(plain - targets) / np.var(targets)


def test_quantization_is_stable_for_collinear_states():
    rng = np.random.default_rng(0)
    states = rng.normal(0, 3000, (500, 12)) * 0.4 ** np.arange(12) @ rng.normal(0, 1, (12, 12))
    exact = rng.choice([-1, 1], (20, 12)) * rng.integers(100_000, 2**17, (20, 12))
    readout = ChipReadout(exact.astype(np.int32), np.zeros(20), np.ones(20), np.zeros(20))
    core = Core(rclab_hw.design("ring", nodes=12), 12, 0, readout, np.zeros((1, 20)))
    narrow = core.quantize_weights(5, Moments.from_arrays(states, states[:, :0])).readout

    def compute_errors(weights):
        return np.var(states @ (weights - exact.T), axis=0)

    plain = compute_errors(np.multiply(*round_weights(exact.T, 5)))
    assert (compute_errors(narrow.weights.T * narrow.scales) < 2 * plain).all()


@given(st.integers(-(2**17), 2**17))
def test_signed_digits_sum_to_weight_and_are_nonadjacent(weight):
    powers = list(decompose_signed_digits(weight))
    assert sum(sign * 2**shift for sign, shift in powers) == weight
    assert all(np.diff([shift for _, shift in powers]) >= 2)


def test_run_is_found_from_another_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = train_model(Path("run.h5"), DRIFTING)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert "nmse" in rclab_hw.export(model, "core")


def test_model_stores_relative_run_path(tmp_path):
    (project := tmp_path / "private").mkdir()
    (project / "runs").mkdir()
    train_model(project / "runs/run.h5", DRIFTING).save(project / "models/model.h5")
    assert b"private" not in (project / "models/model.h5").read_bytes()
    shared = project.rename(tmp_path / "shared")
    assert "nmse" in rclab_hw.export(shared / "models/model.h5", tmp_path / "core")


def test_score_is_reported_only_with_training_run(tmp_path):
    model, _ = train_case("filter", tmp_path)
    nmse = rclab_hw.export(model, tmp_path / "first")["nmse"]
    model.save(moved := tmp_path / "moved/model.h5")
    shutil.move(tmp_path / "run.h5", moved.parent)
    train_model(tmp_path / "run.h5", DRIFTING, model.design)  # Another run takes the name.
    assert rclab_hw.export(moved, tmp_path / "beside")["nmse"] == nmse

    lost = rclab_hw.export(model, tmp_path / "lost", max_error_ratio=np.inf)
    assert "nmse" not in lost and "`run`" in lost["caution"]
    assert "no score" in (tmp_path / "lost/datasheet.md").read_text("utf-8")
    assert rclab_hw.export(model, tmp_path / "given", run=moved.parent / "run.h5")["nmse"] == nmse
    with pytest.raises(UsageError, match="requires the run"):
        rclab_hw.export(model, tmp_path / "rejected", weight_bits=8)
    with pytest.raises(DataError, match="does not match the model's design"):
        rclab_hw.export(model, tmp_path / "rejected", run=tmp_path / "run.h5")
    assert not (tmp_path / "rejected").exists()


def test_format_1_model_is_exported_with_score(tmp_path):
    alone = rclab_hw.export(STORED / "ring-model.h5", tmp_path / "alone")
    scored = rclab_hw.export(STORED / "ring-model.h5", tmp_path / "b", run=STORED / "ring-run.h5")
    assert alone["nmse"] == pytest.approx(scored["nmse"])


def test_column_name_is_escaped(tmp_path):
    name = "<b>a|b</b> */ `x` [y](http://z)\n$finish; é"
    rclab_hw.export(train_model(tmp_path / "run.h5", {name: WAVE}), core := tmp_path / "core")
    matching_files = {path.name for path in core.rglob("*.*") if "a|b" in path.read_text("utf-8")}
    assert matching_files == {"export.json"}
    assert json.loads((core / "export.json").read_text())["inputs"] == [name]
    escaped = r"\<b\>a\|b\</b\> \*/ \`x\` \[y\](http\://z)\\n\$finish; é"
    assert f"| 15:0 | {escaped} |" in (core / "datasheet.md").read_text("utf-8")


def test_invalid_export_is_rejected_with_reason(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Classifier(Model):
        task = "sequences"
        predict_run = predict_data = chip_configuration = serialize_contents = None

    model, core = rclab_hw.load_model(STORED / "ring-model.h5"), tmp_path / "core"
    with pytest.raises(DesignError, match="a new compile changes the delays"):
        rclab_hw.export(STORED / "boolean-model.h5", core)
    with pytest.raises(DesignError, match="sequences cannot be exported"):
        rclab_hw.export(Classifier(model.design, {}), core)
    for options, reason in [
        ({"weight_bits": 3}, "from 4 to 18"),
        ({"weight_bits": 19}, "from 4 to 18"),
        ({"max_error_ratio": 0.5}, "at least 1, not 0.5"),
        ({"max_error_ratio": np.nan}, "at least 1, not nan"),
        ({"board": "de2-115"}, "your own project"),
        ({"board": "ulx3s-85f", "speed_grade": 9}, "6, 7 or 8"),
        ({"speed_grade": 8}, "without `board`"),
    ]:
        with pytest.raises(UsageError, match=reason):
            rclab_hw.export(model, core, **options)
    with pytest.raises(DataError, match="use rclab export"):
        rclab_hw.build(STORED / "ring-model.h5", core)
    with monkeypatch.context() as patch, pytest.raises(DesignError, match="fewer neurons"):
        patch.setattr("rclab_hw.workflows.export.selection.MAX_WEIGHTS", 1)
        rclab_hw.export(model, core)
    with monkeypatch.context() as patch, pytest.raises(DesignError, match="the ULX3S has 83,640"):
        patch.setattr(AdderTrees, "estimate_cells", lambda *_: 83_641)
        rclab_hw.export(model, core, board="ulx3s-85f")
    assert not core.exists()

    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(OutputError, match="force"):
        rclab_hw.export(model, tmp_path)


def test_board_adds_fmax_and_reexport_removes_it(tmp_path):
    model = train_model(tmp_path / "run.h5", WAVE, rclab_hw.design("ring", nodes=2), direct=False)
    core, sheet = tmp_path / "core", tmp_path / "core/datasheet.md"
    stages = {}
    routed = rclab_hw.export(
        model, core, weight_bits=4, max_error_ratio=np.inf, board="ulx3s-85f", speed_grade=8,
        progress=lambda stage, done, total: stages.update({stage: (done, total)}),
    )  # fmt: skip
    assert stages["Routing"][0] == stages["Routing"][1] > 100
    assert (routed["source"], routed["multipliers"]) == ("routed", 0)
    assert f"{routed['fmax_mhz']['clk']} MHz, routed on an LFE5U-85F-8" in sheet.read_text("utf-8")
    assert routed["fmax_mhz"]["clk"] > 150

    rclab_hw.export(model, core, force=True)
    assert "MHz" not in sheet.read_text("utf-8") and not any(core.glob("route/*"))


def test_manual_commands_pass_testbench(tmp_path):
    page = (ROOT / "docs/export.md").read_text("utf-8")
    commands = re.search(r"```sh\n(.*?)```", page, re.S)[1] + re.search("`(fusesoc .*?)`", page)[1]
    np.savetxt(tmp_path / "my.csv", WAVE, header="volts", comments="")
    programs = f"""
        rclab() {{ "{sys.executable}" -m rclab_hw "$@"; }}
        fusesoc() {{ "{sys.executable}" -m fusesoc.main "$@"; }}
    """
    result = subprocess.run(
        ["bash", "-e", "-c", programs + commands], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(re.search("`(PASS: .*?)`", page)[1]) == 2
