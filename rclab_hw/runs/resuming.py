"""Validating that a recording can resume an incomplete run without invalidating its metadata."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import numpy as np

from rclab_hw.errors import DataError
from rclab_hw.reservoirs import design_from_json
from rclab_hw.runs.migrations.run_files import is_build_compatible
from rclab_hw.runs.migrations.stimuli import is_differencing_unsupported, load_format_1_stimulus
from rclab_hw.runs.reader import Run, open_run
from rclab_hw.runs.stimulus import DataSource, Stimulus
from rclab_hw.support.wording import option

_MISMATCH_DESCRIPTIONS = {
    "data_sha256": "different data",
    "repeats": "a different number of repeats",
    "length": "a different record length",
    "source": "a different device type",
}
_UNCOMPARED_NOTES = {"data", "schema", "caution"}
"""These notes describe the data file, whose contents are compared instead."""


def validate_same_experiment(run: Run, attributes: Mapping[str, Any]) -> None:
    """Raise DataError unless `attributes` describe the same experiment as `run`."""
    if difference := next(_find_differences(run, attributes), None):
        raise DataError(
            f"{run.path} was recorded with {difference}, so it cannot be resumed. "
            "Repeat the original command, or record to a new file."
        )


def load_original_stimulus(path: Path, source: DataSource) -> Stimulus | None:
    """Return the stimulus of the run at `path`, if 0.1.0 started that run from `source`.

    Unlike `load_stimulus`, this accepts data that only that release could read.
    """
    if not path.exists():
        return None
    with open_run(path) as run:
        return load_format_1_stimulus(run, source)


def _find_differences(run: Run, requested_attributes: Mapping[str, Any]) -> Iterator[str]:
    stored_attributes = run.attributes
    if run.design != design_from_json(requested_attributes["design"], run.path):
        yield "a different design"
    notes = json.loads(requested_attributes["notes"])
    if is_differencing_unsupported(run, notes):
        yield f"no differencing ({option('difference', False)})"
    for name, difference in _MISMATCH_DESCRIPTIONS.items():
        if stored_attributes[name] != requested_attributes[name]:
            yield difference
    for name, option_name in (("verified", "basic"), ("bitstream_sha256", "bitstream")):
        if stored_attributes[name] != requested_attributes[name]:
            yield f"a different value of {option(option_name)}"
    board_model = json.loads(stored_attributes["board_model"])
    if _has_conflict(board_model, json.loads(requested_attributes["board_model"])):
        yield "different board parameters"
    if not is_build_compatible(stored_attributes, run.build, requested_attributes["build"]):
        yield "a different build"
    if board_model.get("jitter_ns") and _parse_seed(stored_attributes["url"]) != _parse_seed(
        requested_attributes["url"]
    ):
        yield f"a different seed, {_parse_seed(stored_attributes['url'])}"
    for name in sorted(run.notes.keys() & notes.keys() - _UNCOMPARED_NOTES):
        if _has_conflict(run.notes[name], notes[name]):
            yield f"a different '{name}' in its notes"


def _has_conflict(stored_value: Any, requested_value: Any) -> bool:
    """Return whether two JSON values disagree. Keys that only one of them has are ignored."""
    if isinstance(stored_value, dict) and isinstance(requested_value, dict):
        return any(
            _has_conflict(stored_value[name], requested_value[name])
            for name in stored_value.keys() & requested_value.keys()
        )
    if (
        isinstance(stored_value, list)
        and isinstance(requested_value, list)
        and len(stored_value) == len(requested_value)
        and stored_value != requested_value
    ):
        return any(map(_has_conflict, stored_value, requested_value))
    # Rounding depends on summation order.
    if isinstance(stored_value, float) and isinstance(requested_value, float):
        return not np.isclose(stored_value, requested_value, rtol=1e-9, atol=0, equal_nan=True)
    return bool(stored_value != requested_value)


def _parse_seed(url: str) -> str:
    return parse_qs(url.partition("?")[2]).get("seed", ["0"])[-1]
