"""What resuming a run needs to know of the releases that wrote older files.

A run stores only the inputs recorded so far and a hash of all of them. To complete a run of format
1 (rclab 0.1.0), its data is encoded again as that release did, and the hash verifies the result.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rclab_hw.reservoirs.base import ImageDesign
from rclab_hw.runs.reader import Run
from rclab_hw.runs.stimulus import DataSource, Stimulus

_COLUMNS_ADDED_WITHIN_FORMAT_2 = {"image_signatures"}
_OPTIONS_ADDED_IN_FORMAT_2 = ("augment", "difference", "scale")


def migrate_stimulus(run: Run, stimulus: Stimulus) -> Stimulus:
    """Return `stimulus` as the release that started `run` would have made it."""
    newer_names = stimulus.columns if _is_format_1(run) else _COLUMNS_ADDED_WITHIN_FORMAT_2
    columns = {
        name: rows
        for name, rows in stimulus.columns.items()
        if name in run.columns or name not in newer_names
    }
    stimulus = replace(stimulus, columns=columns)
    if stimulus.source is None:
        return stimulus
    return load_format_1_stimulus(run, stimulus.source) or stimulus


def load_format_1_stimulus(run: Run, source: DataSource) -> Stimulus | None:
    """Return the stimulus that 0.1.0 made from `source`, if that is what `run` was started with."""
    if not _is_format_1(run) or any(map(source.options.get, _OPTIONS_ADDED_IN_FORMAT_2)):
        return None
    # These import the file readers, which are slow to load.
    from rclab_hw.runs.migrations import format_1_images, format_1_series

    if isinstance(run.design, ImageDesign):
        stimulus = format_1_images.load_stimulus(run.design, source)
    elif "framing" in run.notes:
        stimulus = format_1_series.load_stimulus(run.notes, source)
    else:
        return None
    return stimulus if stimulus.sha256() == run.attributes["data_sha256"] else None


def is_differencing_unsupported(run: Run, notes: Mapping[str, Any]) -> bool:
    """Return whether `notes` describe a differenced series, which format 1 could not record."""
    return _is_format_1(run) and bool(notes.get("framing", {}).get("differenced"))


def _is_format_1(run: Run) -> bool:
    return bool(run.attributes["format_version"] == 1)
