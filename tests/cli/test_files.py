"""Overwrite protection, and output paths that are not writable."""

import os
import sys
from unittest.mock import Mock

import numpy as np
import pytest

from rclab_hw import analyze, boards, cli
from rclab_hw.errors import OutputError
from rclab_hw.support.files import validate_output_path
from rclab_hw.support.tables import write_csv


@pytest.mark.parametrize("options", ["-o states.png", "-o states.png --force", "-o u.svg --force"])
def test_analyze_command_never_overwrites_input_with_its_csv(rclab, tmp_path, options):
    for name in ("states.csv", "u.csv"):
        (tmp_path / name).write_text("1\n2\n")
    command = f"analyze capacity states.csv --data u.csv {options}"
    assert "is also an input" in rclab(*command.split(), succeeds=False).stderr


def test_result_save_never_overwrites_input_with_its_csv(tmp_path):
    input_signal = np.random.default_rng(0).uniform(-1, 1, 600)
    np.savetxt(
        states := tmp_path / "states.csv",
        np.c_[input_signal, np.roll(input_signal, 1)],
        delimiter=",",
    )
    result = analyze("capacity", states, data=input_signal, degree=1)
    with pytest.raises(OutputError, match="is also an input"):
        result.save(tmp_path / "states.png", force=True)


def test_force_does_not_replace_fifo(tmp_path):
    os.mkfifo(fifo_path := tmp_path / "pipe")
    with pytest.raises(OutputError, match="Specify a file"):
        write_csv(fifo_path, {"a": [1]}, force=True)
    assert fifo_path.is_fifo()


def test_unwritable_output_path_is_rejected(tmp_path, monkeypatch):
    with pytest.raises(OutputError, match="too long"):
        validate_output_path(tmp_path / ("x" * 300), False)
    monkeypatch.setattr(os, "access", lambda path, _: path != tmp_path)  # Root may write anywhere.
    with pytest.raises(OutputError, match="not a writable directory"):
        validate_output_path(tmp_path / "new/model.h5", False)


def test_permission_error_exits_with_message(monkeypatch):
    def raise_permission_error(directory):
        raise PermissionError(13, "Permission denied", str(directory))

    monkeypatch.setattr(boards, "get_project_toolchain", raise_permission_error)
    monkeypatch.setattr(sys, "argv", ["rclab", "flash", "theirs"])
    monkeypatch.setattr(cli, "gc", Mock())
    with pytest.raises(SystemExit, match="Permission denied: 'theirs'"):
        cli.main()
