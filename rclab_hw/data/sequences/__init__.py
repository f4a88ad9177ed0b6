"""Loading labelled sequences from files, directories, arrays and DataFrames."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import has_named_columns, is_dataframe
from rclab_hw.data import splits
from rclab_hw.data.directories import find_example_files
from rclab_hw.data.example_table import ExampleTable
from rclab_hw.data.missing_values import MissingValues
from rclab_hw.data.options import SequenceOptions, list_columns
from rclab_hw.data.schema import Schema, check_schema, is_named
from rclab_hw.data.sequences import arrays
from rclab_hw.data.sequences.channels import select_channels
from rclab_hw.data.sequences.dataset import Example, SequenceDataset
from rclab_hw.data.sequences.recordings import RecordingReader, is_recording
from rclab_hw.data.sequences.split_files import find_split, is_table_file
from rclab_hw.data.sequences.ts_format import read_ts
from rclab_hw.errors import DataError
from rclab_hw.support.files import StrPath, translate_parse_errors, translate_read_errors
from rclab_hw.support.rows import iterate_blocks, scale_columns

SequenceData = StrPath | ArrayLike | Sequence[ArrayLike] | tuple[Any, ArrayLike]
"""A path, sequences, or (sequences, labels). Each sequence is (steps,) or (steps, channels)."""


def load_sequences(
    data: SequenceData,
    input_count: int | None,
    options: SequenceOptions = SequenceOptions(),  # noqa: B008 (it is frozen)
    stored: Schema | None = None,
) -> SequenceDataset:
    """Read sequences with `input_count` channels. docs/sequences.md lists the formats.

    `stored` is the schema of a model's training data, to whose units the values are converted.
    """
    splits.validate_split(data, options.split)
    origin: object = "The data"
    if isinstance(data, str | os.PathLike):
        with translate_read_errors(data, "sequences") as path:
            origin = path = find_split(path, options.split)
        with translate_read_errors(path, "sequences"):
            sequences = _read_path(path, input_count, options, stored)
    else:
        with translate_parse_errors("the data", "sequences"):
            sequences = _read_memory(data, input_count, options, stored)
    sequences = select_channels(sequences, origin, input_count, options, stored)
    schema, values = sequences.schema, sequences.values
    if np.ptp(sequences.lengths) == 0:
        schema = schema.replace(step_count=int(sequences.lengths[0]))
    if stored:
        schema, factors = check_schema(stored, schema, origin)
        values = scale_columns(values, factors)
    return replace(sequences, values=values, schema=schema).take_first(options.limit)


def _read_memory(
    data: Any, input_count: int | None, options: SequenceOptions, stored_schema: Schema | None
) -> SequenceDataset:
    items, labels = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if is_dataframe(items):
        nested_columns = [i for i, value in enumerate(items.iloc[0]) if np.ndim(value)]
        if not nested_columns:
            if labels is not None and options.label is None:
                options = replace(options, label="none")
            table = ExampleTable(items, options, is_images=False)
            return _read_table(table, labels, options, stored_schema)
        if labels is None and (name := options.label or "label") in items:
            labels, options = items[name], replace(options, label=None)
        items = items.iloc[:, nested_columns]
    elif isinstance(items, Collection) and len(items) and all(map(has_named_columns, items)):
        labels = arrays.list_labels(labels, len(items), "The data")
        return RecordingReader(list(items), options, stored_schema).read(
            input_count, labels, "labels"
        )
    examples = arrays.iterate_examples(items, labels, "The data", input_count)
    return _read_examples(examples, "The data", options)


def _read_path(
    path: Path, input_count: int | None, options: SequenceOptions, stored_schema: Schema | None
) -> SequenceDataset:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix == ".npz":
        examples = arrays.read_npz(path, options.split or "train", input_count)
        return _read_examples(examples, path, options)
    if suffix == ".ts":
        return _read_examples(read_ts(path), path, options)
    if suffix == ".arff":
        raise DataError(f"{path} is ARFF, which is not supported. Pass the dataset's .ts file.")
    if arrays.is_stack_file(path):
        examples = arrays.iterate_examples(np.load(path, "r"), None, path, input_count)
        return _read_examples(examples, path, options)
    if is_table_file(path) and not list_columns(options.column):
        table = ExampleTable(path, options, is_images=False)
        if splits.has_archive_name(path) or _has_row_per_sequence(
            table, input_count, stored_schema
        ):
            return _read_table(table, None, options, stored_schema)
    return _read_files(path, input_count, options, stored_schema)


def _has_row_per_sequence(
    table: ExampleTable, input_count: int | None, stored_schema: Schema | None
) -> bool:
    """Whether each row is a sequence, as opposed to one step of a single recording."""
    if input_count not in (None, 1) or len(table.names) <= 3:
        return False
    if not (stored_schema and stored_schema.inputs):
        return True
    if all(map(is_named, stored_schema.inputs)):
        return not table.match_names(stored_schema.inputs)
    return stored_schema.column_count != len(table.names)


def _read_files(
    path: Path, input_count: int | None, options: SequenceOptions, stored_schema: Schema | None
) -> SequenceDataset:
    files, labels = find_example_files(path, is_recording, options.label_pattern)
    if not (files := files[: options.limit]):
        raise DataError(
            f"{path} contains no sequences. Pass a .ts, UCR or .npz file, "
            "or a directory with a subdirectory of WAV or CSV files for each class."
        )
    file_labels = arrays.list_labels(labels and labels[: len(files)], len(files), path)
    reader = RecordingReader(files, options, stored_schema)
    sequences = reader.read(input_count, file_labels, options.describe_file_label())
    return replace(sequences, files=np.array([file.as_posix() for file in files]))


def _read_examples(
    examples: Iterable[Example], origin: object, options: SequenceOptions
) -> SequenceDataset:
    options.validate_unset("label", "label_pattern", where="to arrays or .ts files")
    missing_values = MissingValues.from_option(options.missing)
    sequences = SequenceDataset.from_examples(examples, origin, missing_values)
    return replace(sequences, schema=Schema(label=None if sequences.labels is None else "labels"))


def _read_table(
    table: ExampleTable, labels: Any, options: SequenceOptions, stored_schema: Schema | None
) -> SequenceDataset:
    options.validate_unset(
        "column", "time_column", "label_pattern", where="to a row for each sequence"
    )
    values, table_labels, schema = table.read(stored_schema)
    labels = table_labels if labels is None else labels
    labels = arrays.list_labels(labels, len(values), table.origin)

    def iterate_rows() -> Iterator[Example]:
        for start, block in iterate_blocks(values):
            for row, steps in enumerate(block, start):
                yield Example(partial(table.describe_row, row), steps[:, None], labels[row])

    missing_values = MissingValues.from_option(options.missing)
    sequences = SequenceDataset.from_examples(iterate_rows(), table.origin, missing_values)
    return replace(sequences, schema=schema)
