"""A build for the ULX3S whose tools replay the outputs of a real one, some of them damaged."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

import rclab_hw
from rclab_hw.boards import BOARDS, flash
from rclab_hw.boards.ecp5 import flow, pin_timing, tools
from rclab_hw.boards.programs import run_program
from rclab_hw.errors import OutputError, ToolError
from tests.boards.test_ecp5 import DESIGN, project  # noqa: F401

# ruff: noqa: F811

OUTPUTS_BY_LOG = {
    "version.log": ["version.log"],
    "synthesis.log": ["synthesised.json"],
    "first.log": ["rclab.config", "placed.json", "first.sdf", "timing.json"],
    "second.log": ["rclab.config", "second.sdf"],
    "pack.log": ["rclab.bit"],
}
DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: os.truncate(path, 0),
    "truncated": lambda path: os.truncate(path, path.stat().st_size - 20),
}


@pytest.fixture
def replay_build(project, tmp_path, monkeypatch):
    def run_build(damaged_name=None, damage=None):
        def replay_tool(command, directory, log_name, on_line):
            for name in OUTPUTS_BY_LOG[log_name]:
                shutil.copy(project / name, directory)
                if name == damaged_name:
                    DAMAGE[damage](directory / name)

        monkeypatch.setattr(tools, "run_program", replay_tool)
        return rclab_hw.build(DESIGN, tmp_path / "project", board="ulx3s-85f", link="sync")

    return run_build


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("version.log", "empty"),
        ("synthesised.json", "missing"),
        ("synthesised.json", "empty"),
        ("synthesised.json", "truncated"),
        ("timing.json", "truncated"),
        ("placed.json", "truncated"),
        ("first.sdf", "truncated"),
        ("second.sdf", "truncated"),
        ("rclab.config", "truncated"),
        ("rclab.bit", "truncated"),
    ],
)
def test_corrupt_tool_output_raises_one_line_error(replay_build, tmp_path, name, damage):
    with pytest.raises(ToolError, match=rf"\A.*{name} .*free disk space.*\Z"):
        replay_build(name, damage)
    assert not (tmp_path / "project" / "routed.json").exists()


def test_negative_slack_leaves_no_bitstream(replay_build, tmp_path, monkeypatch):
    monkeypatch.setattr(pin_timing, "FT232H_SETUP_NS", 8)
    with pytest.raises(ToolError, match=r"Timing fails at the FT232H: the setup slack .* -0\.436"):
        replay_build()
    assert not list(tmp_path.rglob("rclab.bit"))


def test_full_disk_while_saving_netlist_is_output_error(replay_build, monkeypatch):
    write_text = Path.write_text

    def reject_netlist(path, text, **options):
        if text.startswith('{"modules"'):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_text(path, text, **options)

    monkeypatch.setattr(Path, "write_text", reject_netlist)
    with pytest.raises(OutputError, match="the disk is full"):
        replay_build()


def test_full_disk_while_logging_is_output_error(tmp_path):
    (tmp_path / "tool.log").symlink_to("/dev/full")
    with pytest.raises(OutputError, match=r"Cannot write .*tool\.log: No space left"):
        run_program(["echo", "a line"], tmp_path, "tool.log")


def test_project_files_contain_no_absolute_project_path(project):
    for path in filter(Path.is_file, project.rglob("*")):
        assert os.fsencode(project.parent) not in path.read_bytes(), path.name


def test_multipliers_are_18_by_18_in_new_and_released_builds(project, tmp_path, monkeypatch):
    usage = json.loads((project / "timing.json").read_text())
    assert usage["utilization"]["MULT18X18D"]["available"] == 156
    assert BOARDS["ulx3s-85f"].capacity.multipliers == 156
    usage["utilization"]["MULT18X18D"]["used"] = 48
    assert tools.parse_utilization(usage)["multipliers"] == 48

    for name in ("design.json", "project.json", "rclab.bit"):
        shutil.copy(project / name, tmp_path)
    monkeypatch.setattr(flow, "find_program", lambda name: shutil.which("true"))
    stored = json.loads((project / "routed.json").read_text())
    stored["report"]["multipliers"] = 48
    (tmp_path / "routed.json").write_text(json.dumps(stored))
    assert flash(tmp_path)["multipliers"] == 48
    del stored["report"]["multiplier_bits"]  # As rclab 0.2.0 wrote it, in 9-bit halves.
    (tmp_path / "routed.json").write_text(json.dumps(stored))
    assert flash(tmp_path)["multipliers"] == 24
