"""A run that is being recorded allows concurrent readers, but no other writer."""

import contextlib
import io
import mmap
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from rclab_hw import open_run
from rclab_hw.errors import OutputError
from rclab_hw.runs import locked_file
from rclab_hw.support.tables import write_csv
from tests.runs.support import JITTER_FREE_URL, record_first_block, record_run, verify_run_prefix

REPEATS, ROWS = 10, 6000


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.h5"


@pytest.fixture
def record_with_hook(path, tiny_design, stimulus):
    """Return a function that records a run, and calls `interfere` after its first or last block."""

    def record_run_with_hook(interfere, at_last_block=False):
        def on_block(block):
            if block.stop == ROWS if at_last_block else block.start == 0:
                interfere()

        return record_run(tiny_design, stimulus, path, repeats=REPEATS, on_block=on_block)

    return record_run_with_hook


def test_concurrent_writers_are_rejected(
    record_with_hook, path, tiny_design, stimulus, expected_columns, rclab
):
    def try_other_writers():
        (alias := path.with_name("alias.h5")).symlink_to(path)
        for write in (
            lambda: record_run(tiny_design, stimulus, path, force=True),
            lambda: record_run(tiny_design, stimulus, alias, repeats=REPEATS, resume=True),
            lambda: write_csv(path, {"a": [1]}, force=True),
        ):
            with pytest.raises(OutputError, match="is being recorded"):
                write()
        alias.unlink()
        result = rclab("design", "ring", "-o", path.name, "--force", succeeds=False)
        assert "is being recorded" in result.stderr
        with pytest.raises(OSError, match="lock"):
            h5py.File(path, "r+")

    record_with_hook(try_other_writers)
    assert verify_run_prefix(path, expected_columns, REPEATS) == ROWS


def test_lock_file_is_removed_after_recording(record_with_hook, path, monkeypatch):
    (temporary := path.with_name("temporary")).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    lock_files = []
    record_with_hook(lambda: lock_files.extend(temporary.iterdir()))
    assert len(lock_files) == 1
    assert set(path.parent.rglob("*")) == {path, temporary}


def replace_file(path):
    shutil.copy(path, path.with_name("copy.h5")).replace(path)


def zero_some_states(path):
    with h5py.File(path) as file:
        address = file["states"].id.get_offset()
    with path.open("r+b") as stream:
        stream.seek(address)
        stream.write(bytes(100))


def add_attribute(path):
    with h5py.File(path, "r+", locking=False) as file:
        file.attrs["remark"] = "cold day" * 2000


def truncate_file(path):
    os.truncate(path, path.stat().st_size - 100)


@pytest.mark.parametrize("at_last_block", [False, True])
@pytest.mark.parametrize(
    "interfere", [os.unlink, replace_file, zero_some_states, add_attribute, truncate_file]
)
def test_recorder_detects_modification_that_bypasses_lock(
    record_with_hook, path, expected_columns, interfere, at_last_block
):
    with pytest.raises(OutputError, match=r"another program|failed verification"):
        record_with_hook(lambda: interfere(path), at_last_block)
    if interfere in (replace_file, add_attribute):
        assert verify_run_prefix(path, expected_columns, REPEATS) > 0


def test_file_stays_valid_with_open_unlocked_writer(record_with_hook, path, expected_columns):
    files = []
    with pytest.raises(OutputError, match="changed by another program"):
        record_with_hook(lambda: files.append(h5py.File(path, "r+", locking=False)))
    with files[0] as file:
        file.attrs["remark"] = "cold day"
    assert 0 < verify_run_prefix(path, expected_columns, REPEATS) < ROWS


def test_file_stays_valid_after_stale_superblock_write(
    path, tiny_design, stimulus, expected_columns
):
    """An unlocked writer reads the superblock before a commit, and writes it back afterwards."""
    record_first_block(tiny_design, stimulus, path, repeats=REPEATS)
    superblock = path.read_bytes()[:96]
    rows = record_first_block(tiny_design, stimulus, path, repeats=REPEATS, resume=True)
    with path.open("r+b") as stream:
        stream.write(superblock)
    add_attribute(path)
    assert verify_run_prefix(path, expected_columns, REPEATS) == rows


def test_concurrent_reader_sees_only_committed_blocks(
    path, tiny_design, stimulus, expected_columns
):
    lengths = set()
    with ThreadPoolExecutor() as pool:
        url = f"{JITTER_FREE_URL}&rate_mb_s=0.2"
        recording = pool.submit(record_run, tiny_design, stimulus, path, url, repeats=REPEATS)
        while not recording.done():
            if path.exists():
                with open_run(path) as run:
                    order = np.arange(len(run)) // REPEATS
                    assert np.array_equal(run.states, expected_columns["states"][order])
                    lengths.add(len(run))
        recording.result()
    assert len(lengths) > 1


def test_open_run_takes_no_lock_and_h5py_reader_does_not_block_recorder(
    record_with_hook, path, expected_columns
):
    with contextlib.ExitStack() as readers:
        record_with_hook(lambda: readers.enter_context(h5py.File(path)))
    with open_run(path), h5py.File(path, "r+"):  # Mode r+ fails if the file is locked.
        pass
    assert verify_run_prefix(path, expected_columns, REPEATS) == ROWS


def test_recorder_uses_memory_map_under_windows_reader_lock(
    record_with_hook, path, expected_columns, monkeypatch
):
    """Emulates Windows: plain writes fail, and a memory map extends its file."""

    class WriteLockedFile(io.FileIO):
        def write(self, data):
            raise PermissionError

    def map_and_extend(descriptor, length, offset):
        os.ftruncate(descriptor, max(offset + length, os.fstat(descriptor).st_size))
        return mmap.mmap(descriptor, length, offset=offset)

    def open_locked(self, file, original_init=locked_file.LockedFile.__init__):
        original_init(self, file)
        self.close()
        self._stream = WriteLockedFile(file, "r+")

    monkeypatch.setattr(locked_file, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(
        locked_file, "mmap", SimpleNamespace(mmap=map_and_extend, ALLOCATIONGRANULARITY=1 << 16)
    )
    monkeypatch.setattr(locked_file.LockedFile, "__init__", open_locked)
    record_with_hook(lambda: None)
    assert verify_run_prefix(path, expected_columns, REPEATS) == ROWS
