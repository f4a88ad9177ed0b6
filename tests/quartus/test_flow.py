"""rclab build and rclab flash, against stubs of the tools."""

import json
import os
import shutil
import subprocess

import pytest
from typer.testing import CliRunner

from rclab_hw.boards import build, flash
from rclab_hw.boards.de2_115 import DE2_115
from rclab_hw.cli.app import app
from rclab_hw.errors import DataError, ToolError
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.reservoirs.ring.presets import preset_design
from tests.gateware.support import exchange_bytes, open_rtl_board, write_patched_module

DESIGN = random_network(8)
SHA256_OF_ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"


@pytest.fixture
def project(tmp_path):
    return tmp_path / "my project"


@pytest.fixture
def compiled(tools, project):
    tools.install("quartus_sh")
    build(DESIGN, project)
    return project


def test_build_reports_metrics_and_writes_hash(tools, project):
    tools.install("quartus_sh")
    stages = []
    report = build(DESIGN, project, progress=lambda stage, done, total: stages.append(stage))
    assert tools.get_arguments("quartus_sh") == ["--flow", "compile", "rclab"]
    assert stages == ["Analysis & Synthesis", "Fitter", "Assembler", "Timing Analyzer"]
    metrics = [report[name] for name in ("source", "cells", "ram_blocks", "worst_slack_ns")]
    assert metrics == ["quartus", 2345, 4, 0.14]
    assert report["bitstream_sha256"] == SHA256_OF_ABC
    assert f"{SHA256_OF_ABC}  output_files/rclab.sof\n" in (project / "SHA256SUMS").read_text()


@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [
        ({"slack": "-0.031"}, r"fails by 0.031 ns \(Fast 1200mV 0C Model Hold 'CLOCK_50'\)"),
        ({"lost": "delay_line:site[3].link[1].used.line"}, "799 cells in delay_line; expected 800"),
        ({"lost": "boolean_node:site[7].node"}, "15 cells in boolean_node; expected 16"),
        ({"cells_each": 2}, "1,600 cells in delay_line; expected 800"),
        ({"error": "Error (171000): Can't fit design in device"}, "Can't fit design"),
    ],
    ids=["negative slack", "missing delay cell", "missing node cell", "doubled cells", "no fit"],
)
def test_invalid_compile_cannot_be_flashed(tools, project, behaviour, reason):
    tools.install("quartus_sh", **behaviour)
    tools.install("quartus_pgm")
    with pytest.raises(ToolError, match=reason):
        build(DESIGN, project)
    with pytest.raises(ToolError):
        flash(project)
    assert tools.get_arguments("quartus_pgm") is None


@pytest.mark.parametrize("suffix", ["fit.summary", "fit.rpt", "sta.summary"])
def test_unparsable_report_is_rejected(tools, compiled, suffix):
    tools.install("quartus_pgm")
    (compiled / "output_files" / f"rclab.{suffix}").write_text("something else\n")
    with pytest.raises(DataError, match="does not contain"):
        flash(compiled)


def test_project_can_be_compiled_manually(tools, project):
    with pytest.raises(ToolError, match="run 'quartus_sh --flow compile rclab' in the project"):
        build(DESIGN, project)
    tools.install("quartus_sh")
    tools.install("quartus_pgm")
    subprocess.run(["quartus_sh", "--flow", "compile", "rclab"], cwd=project, check=True)
    assert flash(project)["bitstream_sha256"] == SHA256_OF_ABC
    assert (project / "SHA256SUMS").exists()


def test_quartus_is_found_through_quartus_rootdir(tools, project, monkeypatch):
    tools.install("quartus_sh")
    monkeypatch.setenv("PATH", str(project))
    monkeypatch.setenv("QUARTUS_ROOTDIR", str(tools.directory.parent))
    assert build(DESIGN, project)["source"] == "quartus"


@pytest.mark.parametrize(
    ("tool", "cable", "arguments"),
    [
        ("quartus_pgm", None, ["-m", "jtag", "-o", "p;output_files/rclab.sof"]),
        ("quartus_pgm", "2", ["-c", "2", "-m", "jtag", "-o", "p;output_files/rclab.sof"]),
        ("openFPGALoader", None, ["-c", "usb-blaster", "output_files/rclab.rbf"]),
    ],
)
def test_flash_uses_installed_programmer(tools, compiled, tool, cable, arguments):
    tools.install(tool)
    assert flash(compiled, cable=cable)["programmer"] == tool
    assert tools.get_arguments(tool) == arguments


def test_flash_error_names_missing_component(tools, compiled):
    with pytest.raises(DataError, match="contains no project"):
        flash(compiled.parent)
    with pytest.raises(ToolError, match="Neither quartus_pgm nor openFPGALoader"):
        flash(compiled)
    tools.install("quartus_pgm", error="Error (213013): Programming hardware cable not detected")
    with pytest.raises(ToolError, match="cable not detected"):
        flash(compiled)


def test_stale_bitstream_is_not_flashed(tools, compiled):
    tools.install("quartus_pgm")
    build(random_network(8, seed=1), compiled, compile=False, force=True)
    with pytest.raises(ToolError, match="Compile it"):
        flash(compiled)


def test_cli_builds_and_flashes(tools, project, tmp_path):
    def run_cli(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        return json.loads(result.stdout)

    DESIGN.save(design_file := tmp_path / "net.json")
    written = run_cli("build", design_file, "-o", project, "--no-compile", "--link", "sync")
    assert (written["source"], written["link"]) == ("estimate", "sync")
    tools.install("quartus_sh")
    tools.install("openFPGALoader")
    assert run_cli("build", design_file, "-o", project, "--force")["source"] == "quartus"
    assert run_cli("flash", project)["programmer"] == "openFPGALoader"


@pytest.mark.skipif(not shutil.which("tclsh", path=os.defpath), reason="needs tclsh")
def test_each_compile_gets_unique_build_id(tools, project, monkeypatch):
    tools.install("quartus_sh")
    tools.install("quartus_pgm")
    first = build(DESIGN, project)["build"]
    assert flash(project)["build"] == first
    subprocess.run(["quartus_sh", "--flow", "compile", "rclab"], cwd=project, check=True)
    second = flash(project)["build"]
    assert len(first) == len(second) == 16 and first != second

    # The Verilog that includes the script's header returns that id.
    monkeypatch.undo()
    top = write_patched_module(
        project, "rclab_top", ('`include "build_id.vh"', (project / "build_id.vh").read_text())
    )
    with open_rtl_board(DESIGN, "link=sync", [top]) as transport:
        assert exchange_bytes(transport, b"B").hex() == second


def test_bitstream_older_than_header_has_no_build_id(tools, compiled):
    tools.install("quartus_pgm")
    os.utime(compiled / "output_files" / "rclab.sof", (0, 0))
    assert flash(compiled)["build"] == ""


def test_multipliers_are_18_by_18_in_estimate_report_and_capacity(tools, compiled, tmp_path):
    ring = preset_design("paper", nodes=192)
    assert build(ring, tmp_path / "ring", compile=False)["multipliers"] == 192
    assert DE2_115.capacity.multipliers == ring.multipliers == 266
    tools.install("quartus_pgm")
    summary = compiled / "output_files" / "rclab.fit.summary"
    summary.write_text(summary.read_text().replace(": 0 / 532", ": 383 / 532"))
    assert flash(compiled)["multipliers"] == 192


def test_truncated_timing_summary_is_rejected(tools, compiled):
    tools.install("quartus_pgm")
    summary = compiled / "output_files" / "rclab.sta.summary"
    summary.write_text(summary.read_text().partition("Type  : Fast")[0])
    with pytest.raises(DataError, match="truncated"):
        flash(compiled)
