"""Reading the states of an external reservoir, paired with its inputs and targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from rclab_hw.data.dataset import Break
from rclab_hw.data.options import SeriesOptions
from rclab_hw.data.schema import Schema
from rclab_hw.data.series import SeriesData, open_series_pair
from rclab_hw.errors import DataError
from rclab_hw.preprocessing.series_columns import count_columns, read_finite_rows
from rclab_hw.support.rows import Rows, iterate_slices, select_columns, select_rows
from rclab_hw.tasks.forecasting.pairing import RowPairer

MAX_STATES = 4096


@dataclass(frozen=True)
class ExternalStates:
    """Tables with a row for each step."""

    states: Rows
    inputs: Rows | None
    """None if only targets were named."""
    targets: Rows
    state_names: Sequence[str]
    schema: Schema
    breaks: tuple[Break, ...]
    cautions: Sequence[str]

    @classmethod
    def read(cls, states: SeriesData, data: SeriesData, options: SeriesOptions) -> Self:
        """If `states` and `data` are one file, its columns other than the data are the states."""
        state_file, data_file = open_series_pair(states, data, options)
        inputs, targets = data_file.find_all(options.column), data_file.find_all(options.target)
        if not (inputs or targets):
            inputs = data_file.select_default_inputs(1)
        targets, state_columns = targets or inputs, state_file.list_signals()
        is_one_file = states is data or bool(
            state_file.path and data_file.path and state_file.path.samefile(data_file.path)
        )
        if is_one_file:
            state_columns = [node for node in state_columns if node not in inputs + targets]
        if not state_columns:
            raise DataError(
                f"{state_file.origin} has no columns of states. Provide one column per node."
            )

        dataset = data_file.read(inputs, None, [*targets, *(state_columns if is_one_file else ())])
        values, data_column_count = dataset.values, len(inputs) + len(targets)
        breaks, ignored_columns, cautions = dataset.breaks, dataset.schema.ignored, []
        if is_one_file:
            features = select_columns(values, range(data_column_count, count_columns(values)))
        else:
            response = state_file.read(state_columns)
            is_scan_directory = bool(state_file.path and state_file.path.is_dir())
            pairs = RowPairer(response, dataset, "states", is_scan_directory).pair_rows()
            features = select_rows(response.values, pairs.response_steps)
            values = select_rows(values, pairs.data_steps)
            breaks, ignored_columns = pairs.breaks, ignored_columns + response.schema.ignored
            cautions = [pairs.caution] if pairs.caution else []
        if non_numeric_names := state_file.get_names(state_file.list_non_numeric()):
            cautions.append(f"Excluded as non-numeric: {', '.join(non_numeric_names)}.")
        return cls(
            features,
            select_columns(values, range(len(inputs))) if inputs else None,
            select_columns(values, range(len(inputs), data_column_count)),
            [name.removeprefix("column ") for name in state_file.get_names(state_columns)],
            dataset.schema.replace(targets=data_file.get_names(targets), ignored=ignored_columns),
            breaks,
            cautions,
        )


def validate_state_tables(states: Rows, *data: Rows) -> None:
    """Raise DataError for unequal lengths, over MAX_STATES columns, or non-finite values."""
    for table in data:
        if len(table) != len(states):
            raise DataError(f"There are {len(states)} rows of states and {len(table)} of data.")
    if (node_count := count_columns(states)) > MAX_STATES:
        raise DataError(
            f"`states` has {node_count} columns; expected at most {MAX_STATES}, one per node."
        )
    for rows in iterate_slices(range(len(states))):
        for table in (states, *data):
            read_finite_rows(table, rows)
