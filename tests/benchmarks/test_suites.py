"""Runs every suite with `quick=True`. Timings are not asserted."""

import math
import sys
from importlib import import_module

import pytest

from rclab_hw.benchmarks import format_markdown_table
from rclab_hw.benchmarks.suites import SUITES, run_suites
from rclab_hw.errors import ToolError

TESTED_ELSEWHERE = {"cli", "faults", "gui"}


@pytest.mark.parametrize("suite", [name for name in SUITES if name not in TESTED_ELSEWHERE])
def test_suite_yields_finite_measurements(suite):
    rows = list(run_suites([suite], quick=True))
    assert rows and all(math.isfinite(row.value) and row.source for row in rows)
    assert all(row.ratio > 0 for row in rows if row.peer)
    assert len(format_markdown_table(rows).splitlines()) == len(rows) + 2


def test_missing_peer_library_error_includes_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "reservoirpy", None)
    with pytest.raises(ToolError, match=r"need reservoirpy.*pip install"):
        list(run_suites(["ring"], quick=True))


def test_internal_import_error_is_not_reported_as_missing_dependency(monkeypatch):
    monkeypatch.setitem(SUITES, "ring", lambda quick: import_module("rclab_hw.benchmarks.missing"))
    with pytest.raises(ModuleNotFoundError):
        list(run_suites(["ring"]))


def test_cli_suite_runs_same_commands_on_peer_installation(tmp_path, monkeypatch):
    peer_program = tmp_path / "rclab"
    peer_program.write_text(f"""#!/bin/sh
echo "$1" >> {tmp_path}/commands
if [ "$1" = --version ]; then echo rclab 0.0.1; else echo '{{"accuracy": 0.75}}'; fi
""")
    peer_program.chmod(0o755)
    monkeypatch.setenv("RCLAB_BENCH_AGAINST", str(peer_program))
    rows = list(run_suites(["cli"], quick=True))
    assert all(row.peer.startswith("rclab 0.0.1") and row.ratio > 0 for row in rows)
    assert [row.peer_value for row in rows if row.unit == "%"] == [25]
    assert (tmp_path / "commands").read_text().split().count("train") == 4
