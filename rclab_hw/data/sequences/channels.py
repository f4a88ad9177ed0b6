"""Choosing which channels of a set of sequences are the reservoir's inputs."""

from dataclasses import replace

import numpy as np

from rclab_hw.data.columns import ColumnNames
from rclab_hw.data.options import SequenceOptions, list_columns
from rclab_hw.data.roles import find_identifier_channels, find_non_step_columns
from rclab_hw.data.schema import Schema
from rclab_hw.data.sequences.dataset import SequenceDataset
from rclab_hw.errors import DataError
from rclab_hw.support.rows import select_columns
from rclab_hw.support.wording import option

_SAMPLED_SEQUENCES, _SAMPLED_STEPS = 100, 64
_TABLE_WIDTHS = range(16, 20_000)


def select_channels(
    sequences: SequenceDataset,
    origin: object,
    input_count: int | None,
    options: SequenceOptions,
    stored_schema: Schema | None,
) -> SequenceDataset:
    """Return `input_count` channels, or with None all that are not times or identifiers."""
    schema, channel_count = sequences.schema, sequences.channel_count
    names = schema.inputs or [f"channel {number}" for number in range(1, channel_count + 1)]
    columns = ColumnNames(str(origin), [[name] for name in names])
    channels = list(range(channel_count))
    if not (schema.inputs or schema.steps):  # A table has applied the options to its columns.
        channels = _apply_options(columns, input_count, options, stored_schema)
        schema = schema.replace(column_count=channel_count)
    identifiers: list[int] = []
    is_selected = list_columns(options.column) or (stored_schema and len(channels) == input_count)
    if len(channels) > 1 and not is_selected:
        channels, identifiers = _separate_identifiers(sequences, channels, input_count)
    if channel_count == 1 and not (schema.steps or stored_schema):
        _reject_non_step_columns(sequences, origin)
    if input_count is not None and input_count != len(channels):
        raise _make_count_error(columns, channels, identifiers, input_count)
    dropped_names = [name for channel, name in enumerate(names) if channel not in channels]
    inputs = () if schema.steps else columns.get_names(channels)
    schema = schema.replace(inputs=inputs, ignored=(*schema.ignored, *dropped_names))
    is_unchanged = channels == list(range(channel_count))
    values = sequences.values if is_unchanged else select_columns(sequences.values, channels)
    return replace(sequences, values=values, schema=schema)


def _apply_options(
    columns: ColumnNames,
    input_count: int | None,
    options: SequenceOptions,
    stored_schema: Schema | None,
) -> list[int]:
    ignored_channels = columns.find_all(options.ignore) + columns.find_all(options.time_column)
    remaining_channels = [
        channel for channel in range(len(columns.names)) if channel not in ignored_channels
    ]
    channels = columns.find_all(options.column) or remaining_channels
    if (
        stored_schema
        and len(channels) != input_count
        and stored_schema.column_count == len(columns.names)
    ):
        return columns.find_stored(stored_schema.inputs, stored_schema) or channels
    return channels


def _make_count_error(
    columns: ColumnNames, channels: list[int], identifiers: list[int], input_count: int
) -> DataError:
    description = f"{len(channels)} channel(s), {columns.format_names(channels)}"
    hint = f"Create a design with {option('inputs', len(channels))}"
    if identifiers:
        description += f", apart from the time or identifier {columns.format_names(identifiers)}"
    if identifiers or len(channels) > input_count:
        hint += f", or select with {option('column')}"
    return DataError(f"{columns.origin} has {description}; expected {input_count}. {hint}.")


def _reject_non_step_columns(sequences: SequenceDataset, origin: object) -> None:
    """Raise DataError if a column of an array (sequences, steps) looks like an identifier."""
    sample = sequences[:: len(sequences) // _SAMPLED_SEQUENCES + 1]
    if np.ptp(sequences.lengths) == 0 and sequences.lengths[0] in _TABLE_WIDTHS:
        steps = sample.get_steps(sample.starts[:, None] + np.arange(sample.lengths[0]))[..., 0]
        for column in find_non_step_columns(steps):
            raise DataError(
                f"{origin}: column {column + 1} is an outlier among the step columns, so it may "
                "contain identifiers, times or labels. Delete it."
            )


def _separate_identifiers(
    sequences: SequenceDataset, channels: list[int], input_count: int | None
) -> tuple[list[int], list[int]]:
    """Return the signals, and the times or identifiers. Surplus constant channels are neither."""
    sample = sequences[:: len(sequences) // _SAMPLED_SEQUENCES + 1]
    strides = (sample.lengths // _SAMPLED_STEPS + 1).tolist()
    steps = [
        sample.get_steps(np.arange(start, start + length, stride))
        for start, length, stride in zip(sample.starts, sample.lengths, strides, strict=True)
    ]
    allow_ramps = bool(sequences.schema.time) and len(channels) == input_count
    is_identifier = find_identifier_channels(steps, strides, allow_ramps=allow_ramps)
    signals = [channel for channel in channels if not is_identifier[channel]] or channels
    is_varying = np.ptp(np.vstack(steps), axis=0) > 0
    varying_channels = [channel for channel in signals if is_varying[channel]]
    identifiers = [channel for channel in channels if channel not in signals]
    return varying_channels if len(varying_channels) == input_count else signals, identifiers
