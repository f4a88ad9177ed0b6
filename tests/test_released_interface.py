"""The interface of rclab 0.2.0. That release wrote stored/2/interface.json: never edit it."""

import inspect
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
import typer.main
from typer.testing import CliRunner

from rclab_hw.cli.app import app

INTERFACE_PATH = Path(__file__).parent / "stored" / "2" / "interface.json"
INTERFACE = json.loads(INTERFACE_PATH.read_text("utf-8"))
REMOVED_NAMES = {
    "rclab_hw.workflows.forecast:as_stimulus",
    "rclab_hw.workflows.ring_search:search_series",
}
"""CHANGELOG.md gives the upgrade step for each."""


def describe_parameters(function):
    """Returns each parameter's name, kind, and whether it is required."""
    parameters = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, p.default is p.empty] for p in parameters]


def get_command(path):
    command = typer.main.get_command(app)
    for name in path.split():
        command = command.get_command(None, name)
    return command


def list_options(command):
    options = [parameter for parameter in command.params if parameter.param_type_name == "option"]
    return sorted(name for option in options for name in (*option.opts, *option.secondary_opts))


def collect_json_keys(command_lines):
    """Runs the commands in the current directory, and returns the keys that each prints."""
    rng, steps = np.random.default_rng(0), np.arange(600)
    np.savetxt("series.csv", np.sin(steps / 3) + rng.normal(0, 0.1, len(steps)))
    np.save("states.npy", rng.normal(size=(600, 3)))
    labels = np.arange(120) % 2
    np.savez("images.npz", images=rng.integers(256, size=(120, 8, 8)), labels=labels)
    np.savez("sequences.npz", sequences=rng.normal(size=(120, 20)), labels=labels)
    keys = {}
    for line in command_lines:
        result = CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False)
        # Whether these appear depends on the scores.
        keys[line] = sorted(json.loads(result.stdout).keys() - {"verdict", "caution"})
    return keys


@pytest.mark.parametrize("name", sorted(INTERFACE["names"].keys() - REMOVED_NAMES))
def test_public_name_accepts_its_released_arguments(name):
    value, released = resolve_name(name), INTERFACE["names"][name]
    if released is None:
        return
    current = {
        name: (index, *rest) for index, (name, *rest) in enumerate(describe_parameters(value))
    }
    for index, (parameter, kind, is_required) in enumerate(released):
        current_index, current_kind, is_now_required = current.pop(parameter)
        assert is_required or not is_now_required, parameter
        if kind != "KEYWORD_ONLY" and not kind.startswith("VAR"):
            assert (current_index, current_kind) == (index, kind), parameter
    assert not any(
        is_required and not kind.startswith("VAR") for _, kind, is_required in current.values()
    )


@pytest.mark.parametrize("name", INTERFACE["attributes"])
def test_public_class_keeps_its_attributes(name):
    cls = resolve_name(name)
    annotated = {field for base in cls.__mro__ for field in vars(base).get("__annotations__", {})}
    assert set(INTERFACE["attributes"][name]) <= {*dir(cls), *annotated}


@pytest.mark.parametrize("path", INTERFACE["options"])
def test_command_keeps_its_options(path):
    assert set(INTERFACE["options"][path]) <= set(list_options(get_command(path)))


def test_commands_keep_their_json_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    current = collect_json_keys(INTERFACE["json_keys"])
    missing = {
        line: set(keys) - set(current[line]) for line, keys in INTERFACE["json_keys"].items()
    }
    assert not any(missing.values()), missing


def test_sweep_keeps_its_job_keys(rclab, tmp_path):
    rclab("sweep", "run", INTERFACE_PATH.with_name("sweep.toml"), "-o", "sweep", "--workers", 1)
    with closing(sqlite3.connect(tmp_path / "sweep" / "ledger.sqlite")) as database:
        keys = [key for (key,) in database.execute("SELECT job FROM rclab_jobs ORDER BY job")]
    assert keys == INTERFACE["sweep_job_keys"]
