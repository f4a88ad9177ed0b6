"""Jobs and node inspection, without the GUI."""

import numpy as np
import pytest

import rclab_hw
from rclab_hw import boards
from rclab_hw.live import Workbench, inspection
from rclab_hw.live.jobs import JOBS, JobContext
from rclab_hw.reservoirs.boolean.networks import custom_network
from rclab_hw.reservoirs.routed import RoutedBuild

INVERTERS = custom_network([[0, 1], [1, 0]], [0b0101] * 2, 25, encoding={"size": 1})


def write_routed_build(design, directory, build):
    """Write routed delays in which node 0's self-loop takes 16.6 + 0.7 ns."""
    directory.mkdir(exist_ok=True)
    RoutedBuild(
        build=build, design_hash=design.identity.design_hash.hex(), table_ns=0.3,
        link_ns=[[16.6, 11], [9, 12]], response_ns=[0.7, 0.4],
        injection_ns=[1, 1], enable_ns=[1, 1], sampling_ns=[1, 1],
    ).save(directory)  # fmt: skip
    return {"build": build}


def run_job(name, bench, **values):
    context = JobContext.from_state(bench.state, "mock://")
    return JOBS[name].from_options(context.design, values).run(context, lambda *_: None)


def test_back_annotated_model_matches_the_listed_delays(tmp_path, monkeypatch):
    directory = tmp_path / "my build & co"
    monkeypatch.setattr(
        boards, "build", lambda design, project, **_: write_routed_build(design, project, 16 * "a")
    )
    with Workbench() as bench:
        bench.use_design(INVERTERS)
        bench.apply_job_result(run_job("Build", bench, project=directory))
        frame = bench.frame()
    assert frame.source == "routed"
    text = inspection.describe_node(frame.provenance, 0).text
    assert "0 (25 pairs, 17.30 ns), 1 (25 pairs, 11.70 ns, ignored); the build's" in text
    edges_ns = 5 * inspection.find_edges(frame.bits[:, 0])[4:]
    assert np.diff(edges_ns).mean() == pytest.approx(17.3, abs=0.15)
    write_routed_build(INVERTERS, directory, 16 * "b")
    assert " ns" not in inspection.describe_node(frame.provenance, 0).text


def test_back_annotated_model_stays_connected_when_design_needs_rebuild(tmp_path):
    write_routed_build(INVERTERS, tmp_path, 16 * "a")
    other = custom_network([[0, 1], [1, 0]], [0b0110] * 2, 25, encoding={"size": 1})
    with Workbench() as bench:
        bench.use_design(INVERTERS)
        bench.connect(f"mock://?build={tmp_path}")
        bench.use_design(other)
        assert (bench.state.source, bench.state.draft) == ("routed", other)
        bench.connect("mock://")
        assert (bench.state.design, bench.state.draft) == (other, None)


@pytest.mark.parametrize(
    ("name", "values", "expected_message"),
    [
        ("Flash", {}, "contains no project"),
        ("Free run", {}, "Train or open one"),
        ("Analyse", {"subject": "last run"}, "Record or open one"),
    ],
    ids=["no project", "no readout", "no run"],
)
def test_job_reports_missing_prerequisite(tmp_path, monkeypatch, name, values, expected_message):
    monkeypatch.chdir(tmp_path)
    with Workbench() as bench, pytest.raises(rclab_hw.RclabError, match=expected_message):
        run_job(name, bench, **values)


def test_default_analysis_uses_the_current_design(tmp_path, tiny_design):
    with Workbench() as bench:
        bench.use_design(tiny_design.replace(samples=30))
        result = run_job("Analyse", bench, figure=tmp_path / "figure.svg")
    assert result.figure_png.startswith(b"\x89PNG") and (tmp_path / "figure.csv").exists()
    assert [key for key in result.report if key.startswith("network_")] == ["network_0"]


def test_default_ring_analysis_is_capacity(tmp_path):
    with Workbench() as bench:
        bench.use_preset("ring", "paper", nodes=5)
        result = run_job("Analyse", bench, figure=tmp_path / "figure.png")
    assert 0 < result.report["memory_capacity"] <= 5


def test_exited_job_process_is_not_signalled(monkeypatch):
    with Workbench() as bench:
        job = bench.job_runner.start_job("Oscillators")
        bench.job_runner.cancel_job()
        assert job.result.cancelled()
        monkeypatch.setattr("os.killpg", lambda *_: pytest.fail("The PID may have been reused."))
