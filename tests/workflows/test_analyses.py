import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import rclab_hw
from rclab_hw.errors import RclabError
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.workflows.analyses.catalogue import ANALYSES, analyze
from rclab_hw.workflows.analyses.plans import ImagePlan, random_states


def record_run(path, design, stimulus, repeats=1):
    with rclab_hw.connect("mock://", design) as device:
        rclab_hw.acquire(device, stimulus, path, repeats=repeats)
    return path


@pytest.mark.parametrize("name", [name for name in ANALYSES if name != "capacity"])
def test_analysis_writes_figure_and_table_and_reports_progress(name, tmp_path, digits_file):
    plan, progress_calls = getattr(ANALYSES[name], "default_plan", None), []
    options = plan and {"k": [3], "networks": 2, "nodes": 21, "samples": 24}
    if isinstance(plan, ImagePlan):
        options |= {"data": digits_file, "limit": 150}
    result = analyze(name, progress=lambda *report: progress_calls.append(report), **options or {})
    report = result.save(tmp_path / "figure.svg")
    json.dumps(report)
    table = pd.read_csv(tmp_path / "figure.csv")
    assert table.shape == result.table.shape
    assert set(table["source"]) == {report["source"]} == {"mock" if plan else "theory"}
    assert ("Simulated board" if plan else "theory") in (tmp_path / "figure.svg").read_text()
    assert not plan or progress_calls[-1][1] == progress_calls[-1][2]


def test_default_jitter_reproduces_published_consistency_windows():
    report = analyze("consistency", p=[0.5], networks=30, samples=70).report
    random_windows, xor_windows = report["median_window_near_p_0.5"], report["median_window_xor"]
    assert random_windows["K=4"] == pytest.approx(35, rel=0.25)
    assert random_windows["K=3"] == pytest.approx(50, rel=0.3)
    assert list(xor_windows.values()) == pytest.approx([35, 25, 20], rel=0.35)


def test_window_is_near_zero_for_constant_nodes():
    table = analyze("consistency", k=2, p=0.0, networks=1).table.query("not xor")
    assert table["constant_nodes"].tolist() == [64]
    assert table["window"].item() < 3


def test_window_peaks_at_both_order_chaos_boundaries():
    table = analyze("consistency", k=4, p=[0.03, 0.27, 0.5, 0.77, 0.93], networks=8).table
    windows = table.query("not xor")["window"].to_numpy().reshape(5, 8)
    frozen, low_boundary, chaotic, high_boundary, saturated = np.median(windows, axis=1)
    assert max(frozen, saturated) < chaotic / 2
    assert min(low_boundary, high_boundary) > 1.25 * chaotic


def test_help_and_manual_list_the_same_figure_numbers(rclab):
    manual = (Path(__file__).parents[2] / "docs" / "analyses.md").read_text(encoding="utf-8")
    manual_figures = dict(re.findall(r"^\| `([a-z-]+)` \| (Figs?\. [^|]+)", manual, re.MULTILINE))
    help_text = rclab("analyze", "--help").stdout
    for name in ANALYSES:
        figure = re.search(rf"^ +{name} +(no figure|Figs?\. [\d, -]+\d|Fig\. \d)", help_text, re.M)
        assert figure, name
        assert re.findall(r"\d+", figure[1]) == re.findall(r"\d+", manual_figures.get(name, ""))


def test_only_ordered_networks_converge_to_a_fixed_point():
    table = analyze("fixed-points", k=4, p=[0.05, 0.5, 0.92], networks=3).table
    assert table["fixed_share"].tolist() == [1] * 3 + [0] * 3 + [1] * 3


def test_analysis_of_saved_run_matches_analysis_on_device(tmp_path, digits_file):
    design = random_network(30, 3, 0.5, samples=40)
    states = record_run(tmp_path / "states.h5", design, random_states(design, inputs=8), repeats=3)
    images = record_run(tmp_path / "images.h5", design, rclab_hw.load_stimulus(design, digits_file))
    for name, run, options in (
        ("hamming", states, {"inputs": 8, "repeats": 3}),
        ("record-length", images, {"data": digits_file}),
    ):
        expected = analyze(name, design=design, **options).table
        pd.testing.assert_frame_equal(analyze(name, [run]).table, expected)
    with pytest.raises(RclabError, match="no labels"):
        analyze("memory", [states])
    with pytest.raises(RclabError, match="`repeats`"):
        analyze("consistency", [images])
    with pytest.raises(RclabError, match="`k` does not apply to saved runs"):
        analyze("hamming", [states], k=[2])


def test_plans_preserve_the_identity_of_a_loadable_design():
    design = random_network(16, loadable=True, encoding={"size": 8})
    plan = ANALYSES["consistency"].default_plan.replace(design=design, networks=4)
    size_plan = ANALYSES["image-size"].default_plan.replace(
        design=design, size=[4, 8, 9], randomize_tables=False
    )
    assert len({network.tables for network in plan.create_designs()}) == 15
    assert [network.encoding.size for network in size_plan.create_designs()] == [4, 8]
    assert {network.identity for network in plan.create_designs() + size_plan.create_designs()} == {
        design.identity
    }


def test_rtl_matches_clocked_network_for_the_first_steps():
    report = analyze("clocked", device="rtl://", nodes=8, k=2, repeats=1, samples=8).report
    assert report["source"] == "rtl"
    assert report["network_0"]["agreement_by_step"][:2] == [1, 1]


def test_stuck_nodes_are_classified_by_cause():
    design = random_network(16, 2, 0.5)
    design = design.replace(tables=[0, *[0b1110] * 15])
    report = analyze("stuck-nodes", design=design).report["network_0"]
    assert (report["stuck_by_table"], report["stuck_otherwise"]) == ([0], [])
    report = analyze("stuck-nodes", design=design.replace(tables=[0, *[0b1000] * 15]), inputs=1)
    assert report.report["network_0"]["stuck_otherwise"]


def test_analyze_command_writes_outputs_and_validates_options(rclab, tmp_path):
    report = json.loads(rclab("analyze", "hamming", "--k", 4, "--p", 0.5, "--json").stdout)
    table = pd.read_csv(tmp_path / "hamming.csv")
    assert np.allclose(table["window"], report["network_0"]["window"])
    assert (tmp_path / "hamming.png").read_bytes().startswith(b"\x89PNG")
    assert "--force" in rclab("analyze", "hamming", succeeds=False).stderr
    assert "--ridge" in rclab("analyze", "activity", "--ridge", 1, succeeds=False).stderr
    help_text = rclab("analyze", "--help").stdout
    assert all(f" {name} " in help_text for name in ANALYSES)


def test_label_and_ignore_select_the_columns_of_a_pixel_table(rclab, tmp_path, digits):
    pixels = pd.DataFrame(digits.images[:100].reshape(100, -1)).add_prefix("pixel")
    pixels.assign(is_odd=digits.labels[:100] % 2, label=7).to_csv(tmp_path / "t.csv", index=False)
    command = "analyze digits --data t.csv --label is_odd --ignore label --k 2 --nodes 16 --json"
    report = json.loads(rclab(*command.split()).stdout)
    assert report["classes"] == [0, 1]
    assert np.sum(report["confusion"]) == 100


def test_label_pattern_reads_labels_from_file_names(tmp_path, digits):
    for index, image in enumerate(digits.images[:30]):
        Image.fromarray(image).save(tmp_path / f"{'ab'[index % 2]}_{index}.png")
    result = analyze("digits", data=tmp_path, label_pattern=r"^(\w)_", k=2, nodes=16)
    assert result.report["classes"] == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "option_name", "value"),
    [
        ("critical-line", "k", 2),
        ("activity", "label", "digit"),
        ("digits", "time_column", "time"),
        ("digits", "label", "digit"),
        ("digits", "size", 8),
        ("ensembles", "folds", 3),
        ("capacity", "label_pattern", "x"),
    ],
)
def test_analyze_rejects_an_inapplicable_option_by_name(name, option_name, value):
    with pytest.raises(RclabError, match=f"`{option_name}` does not apply"):
        analyze(name, **{option_name: value})
