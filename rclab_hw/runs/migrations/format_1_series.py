"""Series as rclab 0.1.0 encoded them.

It sent every row in file order: it did not sort by time, break at gaps, exclude fill values or
difference. The run's notes contain the scaling.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.data.schema import is_named
from rclab_hw.data.series import SeriesFile
from rclab_hw.data.tables import open_table
from rclab_hw.errors import DataError
from rclab_hw.runs.stimulus import DataSource, Stimulus
from rclab_hw.support.files import translate_read_errors
from rclab_hw.support.rows import LazyRows
from rclab_hw.support.wording import option

_DEFAULT_HORIZON, _DEFAULT_TRAIN_FRACTION = 1, 0.75
_INT16 = np.iinfo(np.int16)


def load_stimulus(notes: Mapping[str, Any], source: DataSource) -> Stimulus:
    """Encode `source` with the scaling in a run's `notes`."""
    options, framing = source.options, notes["framing"]
    file = SeriesFile(source.path, options.get("decimal"))
    inputs = file.find_all(options.get("column", ())) or _find_columns(file, framing["inputs"])
    targets = file.find_all(options.get("target", ())) or inputs
    if len(inputs) != len(framing["inputs"]):
        raise DataError(
            f"The run has {len(framing['inputs'])} input(s), and {option('column')} names "
            f"{len(inputs)}. Repeat the original command."
        )
    with translate_read_errors(source.path, "a time series"):
        table = open_table(source.path, options.get("decimal"))
        values = table.read([*inputs, *targets], options.get("limit"))
    horizons = list(dict.fromkeys(np.ravel(options.get("horizon", _DEFAULT_HORIZON)).tolist()))

    def encode_inputs(start: int, stop: int) -> Array:
        centered_values = values[start:stop][:, : len(inputs)] - framing["centres"]
        counts = np.rint(centered_values / framing["steps"])
        return np.asarray(counts.clip(_INT16.min, _INT16.max), np.int16)

    def shift_targets(start: int, stop: int) -> Floats:
        shifted_targets = np.full((stop - start, len(targets), len(horizons)), np.nan)
        for index, horizon in enumerate(horizons):
            future_values = values[start + horizon : stop + horizon][:, len(inputs) :]
            shifted_targets[: len(future_values), :, index] = future_values
        return shifted_targets.reshape(stop - start, len(targets) * len(horizons))

    # The hash does not cover the split, so the notes must show a changed train_fraction.
    train_steps = round(len(values) * options.get("train_fraction", _DEFAULT_TRAIN_FRACTION))
    split = {"train_steps": train_steps, "horizons": horizons}
    return Stimulus(
        LazyRows(len(values), encode_inputs),
        {"targets": LazyRows(len(values), shift_targets)},
        {**notes, "framing": {**framing, "split": split}},
    )


def _find_columns(file: SeriesFile, names: Sequence[str]) -> list[int]:
    """Return the indices of the columns that 0.1.0 stored as `names`, such as "column 2"."""
    return file.match_names(names) or [
        file.find_column(name if is_named(name) else f"#{name.split()[-1]}") for name in names
    ]
