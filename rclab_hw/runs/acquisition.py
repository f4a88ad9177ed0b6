"""Recording a stimulus to a run file."""

import hashlib
import json
import platform
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from rclab_hw import __version__
from rclab_hw.arrays import Array
from rclab_hw.device.driver import Device
from rclab_hw.device.pipeline import Block
from rclab_hw.device.protocol import RowFormat
from rclab_hw.errors import DataError, LinkError, OutputError, UsageError
from rclab_hw.runs.migrations.stimuli import migrate_stimulus
from rclab_hw.runs.model import add_caution
from rclab_hw.runs.reader import Run, open_run
from rclab_hw.runs.resuming import validate_same_experiment
from rclab_hw.runs.stimulus import Stimulus as Stimulus
from rclab_hw.runs.writer import RunWriter
from rclab_hw.support.files import StrPath, lock_for_writing, translate_read_errors
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.rows import LazyRows, Rows, iterate_slices
from rclab_hw.support.wording import option

MAX_ROWS = 10**10
_UNVERIFIED_CAUTION = (
    "A basic board sends no checksums, so these records are unverified: "
    "a link fault or another design on the board would go unnoticed."
)


def acquire(
    device: Device,
    stimulus: Stimulus,
    path: StrPath,
    *,
    repeats: int = 1,
    resume: bool = False,
    force: bool = False,
    durable: bool = True,
    bitstream: StrPath | None = None,
    progress: Progress = silent,
    on_block: Callable[[Block], None] | None = None,
) -> dict[str, Any]:
    """Record the board's response to `stimulus`, and return a report.

    `progress` and `on_block` are called after each block is written, and may raise to stop the
    recording. `resume=True` completes an interrupted run. `bitstream` is a file whose hash is
    stored in the run. `durable=False` skips fsync and the read-back, for temporary files.

    >>> design = rclab_hw.design("ring")
    >>> with rclab_hw.connect("mock://", design) as device:
    ...     report = acquire(device, rclab_hw.load_stimulus(design, table), "run.h5")
    >>> report["records"], report["verified"]
    (1000, True)
    """
    path, row_count = Path(path), len(stimulus.inputs) * repeats
    if not 1 <= row_count <= MAX_ROWS:
        raise UsageError(
            f"repeats={repeats} gives {row_count:,} rows; a run must have 1 to {MAX_ROWS:,}."
        )
    if repeats > 1 and device.layout.stateful:
        raise UsageError(
            f"repeats must be 1 for a stateful reservoir, not {repeats}. Record separate runs "
            "instead."
        )
    started_s, initial_fault_count = monotonic(), device.counters.faults
    with lock_for_writing(path), ExitStack() as stack:
        if path.exists() and not (resume or force):
            raise OutputError(
                f"{path} exists. Continue it with {option('resume', True)}, choose another name, "
                f"or replace it with {option('force', True)}."
            )
        existing_run = stack.enter_context(open_run(path)) if resume and path.exists() else None
        if existing_run is not None:
            stimulus = migrate_stimulus(existing_run, stimulus)
        attributes = _collect_attributes(device, stimulus, repeats, bitstream)
        inputs = _repeat_rows(stimulus.inputs, repeats)
        columns = {name: _repeat_rows(rows, repeats) for name, rows in stimulus.columns.items()}
        if existing_run is not None:
            validate_same_experiment(existing_run, attributes)
            _verify_existing_rows(existing_run, columns | {"inputs": inputs})
            if not len(existing_run):
                existing_run.close()  # Windows cannot replace an open file.
                existing_run = None
        row_formats = {
            name: RowFormat(rows[:1].shape[1:], rows[:1].dtype) for name, rows in columns.items()
        }
        row_formats |= {"inputs": device.layout.input, "states": device.layout.state}
        writer = RunWriter(path, row_formats, attributes, row_count, existing_run, durable=durable)
        stack.callback(writer.close)

        first_row = writer.rows
        progress("Recording", first_row, row_count)
        try:
            device.reset()
            state = (
                existing_run.states[first_row - 1]
                if existing_run and device.layout.stateful
                else None
            )
            blocks = device.blocks(inputs, start=first_row, state=state, restarts=stimulus.restarts)
            with closing(blocks):
                for block in blocks:
                    block_rows = {
                        name: np.asarray(rows[block.start : block.stop], row_formats[name].dtype)
                        for name, rows in columns.items()
                    }
                    writer.append(block_rows | {"inputs": block.inputs, "states": block.outputs})
                    progress("Recording", block.stop, row_count)
                    if on_block:
                        on_block(block)
        except LinkError as error:
            raise type(error)(
                f"{error}\n{path} contains {writer.rows} of {row_count} rows; "
                f"{option('resume', True)} completes it."
            ) from error
        if first_row < row_count:
            writer.verify_file()
    report = {
        "source": device.source,
        "run": str(path),
        "records": row_count,
        "recorded_now": row_count - first_row,
        "seconds": monotonic() - started_s,
        "link_faults": device.counters.faults - initial_fault_count,
        "verified": not device.basic,
    }
    if (record_ends := stimulus.record_ends) is not None:
        report |= {
            "records": len(record_ends),
            "recorded_now": int((record_ends > first_row).sum()),
            "steps": row_count,
        }
    report |= {
        name: stimulus.notes[name] for name in ("schema", "caution") if name in stimulus.notes
    }
    if device.basic:
        add_caution(report, _UNVERIFIED_CAUTION)
    return report


def _verify_existing_rows(existing_run: Run, expected_columns: Mapping[str, Rows]) -> None:
    """Verify the rows of `existing_run` by checksum, and against `expected_columns`."""
    existing_run.states.verify()
    if not expected_columns.keys() <= existing_run.columns.keys():
        raise DataError(
            f"{existing_run.path} lacks columns that this data requires: "
            f"{', '.join(sorted(expected_columns.keys() - existing_run.columns.keys()))}. Record "
            "to a new file."
        )
    for name, rows in expected_columns.items():
        for block in iterate_slices(range(len(existing_run))):
            if not np.array_equal(existing_run.columns[name][block], rows[block], equal_nan=True):
                raise DataError(
                    f"{existing_run.path} is corrupt in /{name}. Record it again with "
                    f"{option('force', True)}."
                )


def _repeat_rows(rows: Rows, repeats: int) -> Rows:
    """Return a lazy view in which each row occurs `repeats` times consecutively."""

    def fetch_rows(start: int, stop: int) -> Array:
        first_row = start // repeats
        return rows[first_row : -(-stop // repeats)][np.arange(start, stop) // repeats - first_row]

    return rows if repeats == 1 else LazyRows(len(rows) * repeats, fetch_rows)


def _collect_attributes(
    device: Device, stimulus: Stimulus, repeats: int, bitstream: StrPath | None
) -> dict[str, object]:
    if device.design is None:
        raise UsageError(
            "device.design is None, but a run file stores it. Pass design to connect()."
        )
    bitstream_sha256 = ""
    if bitstream:
        with translate_read_errors(bitstream, "a bitstream") as file:
            bitstream_sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
    identity = asdict(device.identity) | {"design_hash": device.identity.design_hash.hex()}
    versions = {"rclab": __version__, "python": platform.python_version()}
    versions |= {package: version(package) for package in ("numpy", "numba")}
    return {
        "kind": device.design.kind,
        "nodes": device.identity.nodes,
        "length": device.layout.length,
        "repeats": repeats,
        "source": device.source,
        "verified": not device.basic,
        "build": device.build,
        "url": device.url,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "data_sha256": stimulus.sha256(),
        "bitstream_sha256": bitstream_sha256,
        "design": device.design.to_json(),
        "notes": json.dumps(dict(stimulus.notes)),
        "board_identity": json.dumps(identity),
        "board_model": json.dumps(device.pipe.get_parameters()),
        "versions": json.dumps(versions),
    }
