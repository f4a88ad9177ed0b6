"""A table for each sequence: a file in any format of a series, or a DataFrame."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from rclab_hw.arrays import is_dataframe
from rclab_hw.data.directories import is_visible
from rclab_hw.data.labels import normalize_label
from rclab_hw.data.missing_values import MissingValues
from rclab_hw.data.options import SequenceOptions
from rclab_hw.data.schema import Schema, check_schema, is_named
from rclab_hw.data.sequences.dataset import Example, SequenceDataset
from rclab_hw.data.series import SeriesFile
from rclab_hw.errors import DataError
from rclab_hw.support.rows import Rows, scale_columns
from rclab_hw.support.wording import option

_SUFFIXES = {
    ".wav", ".csv", ".tsv", ".txt", ".dat", ".lvm", ".npy", ".mat", ".xlsx", ".tdms", ".parquet",
    ".sigmf", ".sigmf-meta",
}  # fmt: skip
_NON_DATA_NAME = re.compile(r"(read.?me|licen[cs]e|notes?|(testing|validation)_list)\b|~\$", re.I)
_INSPECTED_RECORDINGS = 3


def is_non_data_file(path: Path) -> bool:
    return bool(_NON_DATA_NAME.match(path.name))


def is_recording(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and is_visible(path) and not is_non_data_file(path)


class RecordingReader:
    """Reads the selected columns, or those of `stored_schema`, or else every signal.

    Each recording is checked against the first, and converted to its units.
    """

    def __init__(
        self, sources: Sequence[Any], options: SequenceOptions, stored_schema: Schema | None
    ):
        self._sources, self._options, self._stored = sources, options, stored_schema
        self._missing = MissingValues.from_option(options.missing)
        inspected_count = min(len(sources), _INSPECTED_RECORDINGS)
        self._inspected = [self._open_file(index) for index in range(inspected_count)]
        self._first = self._inspected[0]
        self._schema: Schema | None = None

    def read(
        self, input_count: int | None, labels: Sequence[Any], label_source: str
    ) -> SequenceDataset:
        """Read every recording. A label column overrides the `labels` from `label_source`."""
        label_name = self._find_label_name()
        channels = self._first.find_all(self._options.column)
        channels = channels or self._find_channels(input_count, label_name)

        def iterate_examples() -> Iterator[Example]:
            files = map(self._open_file, range(len(self._inspected), len(self._sources)))
            for file, label in zip(chain(self._inspected, files), labels, strict=True):
                if label_name:
                    label = normalize_label(file.read_first_cell(file.find_column(label_name)))
                yield Example(file.origin.__str__, self._read_values(file, channels), label)

        examples = iterate_examples()
        sequences = SequenceDataset.from_examples(examples, self._first.origin, self._missing)
        schema = self._schema or Schema()
        label = None if sequences.labels is None else label_name or label_source
        ignored_names = [name for name in schema.ignored if name != label_name]
        return replace(sequences, schema=schema.replace(label=label, ignored=ignored_names))

    def _open_file(self, index: int) -> SeriesFile:
        source = self._sources[index]
        source = _drop_padding(source) if is_dataframe(source) else source
        file = SeriesFile(source, self._options.decimal, self._options.missing)
        file.origin = str(file.path or f"Sequence {index}")
        file.set_roles(self._options, self._stored)
        return file

    def _find_label_name(self) -> str | None:
        first_file, stored_schema = self._first, self._stored
        if self._options.label is not None:
            return first_file.names[first_file.find_column(self._options.label)]
        columns = (
            first_file.find_stored([stored_schema.label], stored_schema)
            if stored_schema and stored_schema.label
            else []
        )
        return first_file.names[columns[0]] if columns else None

    def _find_channels(self, input_count: int | None, label_name: str | None) -> list[int]:
        first_file, stored_schema = self._first, self._stored
        stored_names = (
            stored_schema.inputs
            if stored_schema and all(map(is_named, stored_schema.inputs))
            else ()
        )
        if matched_columns := first_file.match_names(stored_names):
            return matched_columns
        # In one short recording, a signal can rise as steadily as a time column.
        signals = {name for f in self._inspected for name in f.get_names(f.list_signals())}
        signals.discard(label_name or "")
        channels = [c for c, name in enumerate(first_file.names) if name in signals]
        channels = first_file.add_sweeps(channels, input_count)
        if stored_names and all(map(is_named, names := first_file.get_names(channels))):
            raise DataError(
                f"{first_file.origin} has the channels {', '.join(names)}; expected "
                f"{', '.join(stored_names)}. Rename them, or order them with {option('column')}."
            )
        return channels or first_file.select_default_inputs(1)

    def _read_values(self, file: SeriesFile, channels: list[int]) -> Rows:
        """Read the columns that are named like the first recording's `channels`, in its units."""
        first_file, names = self._first, self._first.get_names(channels)
        columns = file.match_names(names) if all(map(is_named, names)) else None
        if not columns and file.names != first_file.names:
            raise DataError(
                f"{file.origin} has the columns {', '.join(file.names[:12])}; expected "
                f"{', '.join(first_file.names[:12])}, as in {first_file.origin}."
            )
        dataset = file.read(columns or channels)
        if dataset.breaks and not self._missing.fill_values:
            raise DataError(
                f"{file.origin}: {dataset.breaks[0].cause}. "
                f"Fill the gap, or join its segments with {option('missing', 'nan')}."
            )
        self._schema = self._schema or dataset.schema
        if dataset.schema == self._schema:
            return dataset.values
        _, factors = check_schema(self._schema, dataset.schema, file.origin, first_file.origin)
        return scale_columns(dataset.values, factors)


def _drop_padding(frame: Any) -> Any:
    """Drop a DataFrame's last rows if they contain only missing values."""
    import pandas as pd

    if pd.isna(frame.iloc[-1:].to_numpy()).all():
        return frame.iloc[: frame.reset_index(drop=True).last_valid_index() + 1]
    return frame
