"""An output directory contains either the previous or the new output after any interruption."""

import errno
import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

import rclab_hw
from rclab_hw.boards.ecp5.flow import OpenTools
from rclab_hw.errors import OutputError, ToolError
from rclab_hw.support import snapshots
from rclab_hw.support.directories import replace_directory, validate_output_directory
from rclab_hw.workflows.demo import run_demo
from tests.support import killed_commands
from tests.support.killed_commands import USER_FILES, compile_stub, read_files, write_files

OLD = {"a.bit": b"old", "rtl/a.v": b"old", "z.json": b"old"}
NEW = {"rtl/a.v": b"new", "rtl/b.v": b"new", "z.json": b"new"}
RESULT_PATTERNS = ["*.bit"]


@pytest.fixture
def output(tmp_path):
    write_files(tmp_path / "parent/out[1]", OLD | USER_FILES)
    return tmp_path / "parent/out[1]"


@pytest.fixture(params=["exchange", "no exchange"])
def has_exchange(request, monkeypatch):
    def fail_exchange(first, second):
        raise OSError(errno.EBUSY, "A mount point")

    if request.param == "no exchange":
        monkeypatch.setattr(snapshots, "exchange_paths", fail_exchange)
    return request.param == "exchange"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(OpenTools, "compile", compile_stub)
    build_ring(tmp_path / "project", node_count=3)
    return tmp_path / "project"


def build_ring(directory, node_count, **options):
    design = rclab_hw.design("ring", nodes=node_count)
    return rclab_hw.build(design, directory, **{"board": "ulx3s-85f", "force": True} | options)


def write_new_output(directory):
    with replace_directory(directory, RESULT_PATTERNS) as staging:
        write_files(staging, NEW)


def assert_directory_contains(directory, expected):
    assert read_files(directory) == expected
    assert not list(directory.parent.rglob(".*"))


@pytest.mark.parametrize("command", ["export", "build"])
def test_directory_replacement_is_atomic_across_50_kills(command, tmp_path):
    arguments = [sys.executable, killed_commands.__file__, command, tmp_path, "50"]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(tmp_path)}
    outcomes = json.loads(subprocess.check_output(arguments, env=environment))
    assert len(outcomes) == 50 and set(outcomes) == {"old", "new"}


def test_kill_at_each_step_of_commit_is_recoverable(output, has_exchange, monkeypatch, tmp_path):
    """A copy of the parent directory before each rename is what a kill there would leave."""
    replace, copies = os.replace, []

    def copy_and_replace(source, destination):
        copies.append(shutil.copytree(output.parent, tmp_path / f"copy{len(copies)}"))
        replace(source, destination)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_and_replace)
        write_new_output(output)
    assert len(copies) > len(OLD) + len(NEW)
    complete = OLD | USER_FILES, NEW | USER_FILES
    for copy in copies:
        actual = read_files(copy / output.name)
        assert any(actual.items() <= each.items() for each in complete)
        assert actual in complete or not has_exchange
        with pytest.raises(OutputError, match="force"):
            validate_output_directory(copy / output.name, force=False)
        assert read_files(copy / output.name) in complete


@pytest.mark.parametrize("error", [PermissionError(errno.EACCES, "In use"), KeyboardInterrupt()])
def test_failed_rename_rolls_back(output, has_exchange, error, monkeypatch):
    replace = os.replace
    for failing_index in range(1 + len(OLD) + len(NEW)):

        def fail_once(source, destination, counter=count(-failing_index)):  # noqa: B008
            if next(counter) == 0:
                raise error
            replace(source, destination)

        monkeypatch.setattr(os, "replace", fail_once)
        with pytest.raises((OutputError, KeyboardInterrupt)):
            write_new_output(output)
        assert_directory_contains(output, OLD | USER_FILES)


@pytest.mark.parametrize("path_kind", ["cwd", "symlink"])
def test_directory_and_user_files_keep_their_inodes(
    output, has_exchange, path_kind, tmp_path, monkeypatch
):
    (tmp_path / "link").symlink_to(output)
    (output / "dangling").symlink_to("absent")
    paths = [output, output / "rtl", output / "notes.txt", output / "dangling"]
    inodes = [path.lstat().st_ino for path in paths]
    monkeypatch.chdir(output)
    write_new_output(Path() if path_kind == "cwd" else tmp_path / "link")
    assert_directory_contains(output, NEW | USER_FILES)
    assert [path.lstat().st_ino for path in paths] == inodes
    assert Path.cwd() == output and (tmp_path / "link").is_symlink()


def test_user_directory_is_preserved_on_output_name_collision(tmp_path):
    write_files(tmp_path / "output", {"z.json/notes.txt": b"mine"})
    with pytest.raises(OutputError, match=r"z\.json"):
        write_new_output(tmp_path / "output")
    assert_directory_contains(tmp_path / "output", {"z.json/notes.txt": b"mine"})


def test_cleanup_preserves_file_without_other_copy(output):
    write_files(snapshot := snapshots.make_snapshot_path(output), {"late.txt": b"mine"})
    write_new_output(output)
    assert read_files(snapshot) == {"late.txt": b"mine"}


@pytest.mark.parametrize(
    "journal",
    ["", '{"staging_name": "a", "new_files": ["../outside.txt"], "old_files": []}'],
    ids=["empty", "path outside the directory"],
)
def test_corrupt_journal_is_rejected(output, journal):
    write_files(output, {".rclab-staging/journal.json": journal.encode(), "../outside.txt": b""})
    with pytest.raises(OutputError, match=r"journal\.json is corrupt"):
        write_new_output(output)
    assert (output.parent / "outside.txt").exists()


def test_concurrent_replacement_is_rejected(output):
    with replace_directory(output, RESULT_PATTERNS) as staging:
        write_files(staging, NEW)
        with pytest.raises(OutputError, match="being written by another rclab command"):
            write_new_output(output)
    assert_directory_contains(output, NEW | USER_FILES)


def test_stale_staging_files_do_not_require_force(tmp_path):
    write_files(tmp_path / "project", {".rclab-staging/0123abcd/design.json": b"{"})
    build_ring(tmp_path / "project", node_count=3, force=False, compile=False)
    assert not list(tmp_path.rglob(".*"))


def test_interrupted_compile_keeps_previous_build(project, monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    expected = read_files(project)
    monkeypatch.setattr(OpenTools, "compile", raise_interrupt)
    for directory in (project, project.with_name("new")):
        with pytest.raises(KeyboardInterrupt):
            build_ring(directory, node_count=4)
    assert_directory_contains(project, expected)
    assert not project.with_name("new").exists()


def test_failed_compile_keeps_its_log_and_previous_build(project, monkeypatch):
    def fail_compile(self, design, settings, directory, progress):
        (directory / "synthesis.log").write_text("the cause")
        raise ToolError(f"See '{directory / 'synthesis.log'}'.")

    expected = read_files(project)
    monkeypatch.setattr(OpenTools, "compile", fail_compile)
    for directory in (project, project.with_name("new")):
        with pytest.raises(ToolError) as raised:
            build_ring(directory, node_count=4)
        log_path = Path(str(raised.value).split("'")[1])
        assert log_path.read_text() == "the cause"
        assert (log_path.parent == directory) == (directory != project)
    assert read_files(project) == expected


@pytest.mark.parametrize("symptom", ["ENOSPC", "truncated file", "tool error"])
def test_full_disk_is_reported_and_keeps_previous_build(project, symptom, monkeypatch):
    def fill_disk(*arguments):
        if symptom == "ENOSPC":
            raise OSError(errno.ENOSPC, "No space left on device")
        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
        if symptom == "tool error":
            raise ToolError("yosys failed")
        json.loads('{"modules": ')

    expected = read_files(project)
    monkeypatch.setattr(OpenTools, "compile", fill_disk)
    with pytest.raises(OutputError, match="project: the disk is full"):
        build_ring(project, node_count=4)
    assert_directory_contains(project, expected)


def test_build_reports_final_bitstream_path_and_removes_other_boards_results(project):
    assert build_ring(project, node_count=4)["bitstream"] == str(project / "rclab.bit")
    build_ring(project, node_count=4, board="de2-115", compile=False)
    assert not {"rclab.bit", "routed.json"} & set(read_files(project))


def test_interrupted_demo_keeps_previous_output(tmp_path):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    expected = dict.fromkeys(("design.json", "run.h5", "model.h5", "demo.png"), b"old")
    write_files(tmp_path / "demo", expected)
    with pytest.raises(KeyboardInterrupt):
        run_demo(tmp_path / "demo", force=True, progress=raise_interrupt)
    assert_directory_contains(tmp_path / "demo", expected)
