"""A table with a row for each example: a sequence of one channel, or a square image."""

import os
import re
from collections.abc import Sequence
from itertools import islice
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np

from rclab_hw.arrays import Array, is_dataframe
from rclab_hw.data import roles
from rclab_hw.data.columns import ColumnNames
from rclab_hw.data.labels import INTEGER, LABEL_NAME, convert_labels, normalize_label
from rclab_hw.data.options import ExampleOptions
from rclab_hw.data.roles import LabelEvidence
from rclab_hw.data.schema import Schema, is_named
from rclab_hw.data.splits import has_archive_name
from rclab_hw.data.tables import open_table
from rclab_hw.data.tables.dialect import is_missing
from rclab_hw.data.tables.text import TextTable
from rclab_hw.errors import DataError
from rclab_hw.support.rows import Rows, select_rows
from rclab_hw.support.wording import option

_PREVIEW_ROWS = 50
_SAMPLED_ROWS = 500
_MIN_PIXELS = 9  # A table of four or five columns rarely contains images.
_TOTAL = re.compile(r"(grand )?totals?", re.IGNORECASE)


class ExampleTable(ColumnNames):
    """Finds the label column and the step columns, unless `options` or a schema specify them."""

    def __init__(self, data: Any, options: ExampleOptions, *, is_images: bool) -> None:
        self._path = Path(data) if isinstance(data, str | os.PathLike) else None
        self._frame = data.reset_index(drop=True) if is_dataframe(data) else None
        self._table = open_table(self._path or self._frame, options.decimal)
        self._options, self._is_images = options, is_images
        self._cells: dict[int, list[str]] = {}
        super().__init__(str(self._path or "The table"), self._table.aliases)

    def read(self, stored_schema: Schema | None) -> tuple[Rows, Array | None, Schema]:
        """Return the values (examples, steps), labels and schema. Short sequences end in NaN."""
        typical_width = len(self.names)
        if isinstance(self._table, TextTable) and not self._is_images:
            self._table.allow_ragged_rows()
            self.set_aliases(self._table.aliases)
        ignored_columns = set(self.find_all(self._options.ignore, is_role_option=True))
        ignored_columns.update(
            self.find_stored(stored_schema.ignored, stored_schema) if stored_schema else ()
        )
        columns, text_columns = self._inspect_columns(typical_width, ignored_columns)
        family = self._find_step_family(columns)
        identifiers = self._find_identifiers(columns, family)
        label = self._select_label(columns, family, identifiers, stored_schema)
        excluded_columns = {label, *self.search("label"), *self.search("class")}
        if not family:
            excluded_columns |= identifiers | text_columns
        steps = self._sort_steps([c for c in family or columns if c not in excluded_columns])
        if stored_schema and stored_schema.steps == self._describe_steps(steps[::-1]):
            steps.reverse()  # The model's columns, in the opposite order.
        if not self._is_images:  # Longer rows continue past the header, or past the usual width.
            steps += [
                c for c in range(columns[-1] + 1, len(self.names)) if c not in ignored_columns
            ]
        schema = Schema(
            steps=self._describe_steps(steps),
            label=None if label is None else self.names[label],
            ignored=self.get_names(sorted(set(range(len(self.names))) - {*steps, label})),
            column_count=len(self.names),
        )
        labels = None if label is None else self._read_labels(label)
        return self._read_steps(steps, schema), labels, schema

    def describe_row(self, row: int) -> str:
        return f"{self.origin}: row {self._table.get_row_number(row)}"

    def _describe_steps(self, steps: list[int]) -> str:
        return f"{self.names[steps[0]]} to {self.names[steps[-1]]}"

    def _read_labels(self, column: int) -> Array | None:
        if self._frame is not None:
            return convert_labels(self._frame.iloc[:, column])
        (cells,) = self._read_cells([column])
        distinct_labels = set(cells)
        if all(text.lower() in ("", "nan") for text in distinct_labels):
            return None
        valid_labels = {
            t for t in distinct_labels if roles.is_label_text(t) and not _TOTAL.fullmatch(t)
        }
        if not any(map(INTEGER.fullmatch, distinct_labels)):  # Among names, None is a name.
            valid_labels |= {
                text for text in distinct_labels if text.lower() in ("na", "none", "null")
            }
        for row, text in enumerate(cells):
            if text not in valid_labels:
                problem = "no label" if is_missing(text) else f"the label '{text[:40]}'"
                raise DataError(f"{self.describe_row(row)} has {problem}. Fix or delete the row.")
        return convert_labels(cells)

    def _read_steps(self, steps: list[int], schema: Schema) -> Rows:
        values = self._table.read(steps, None, allow_missing=not self._is_images)
        if self._is_square_image(steps):
            return values
        sample = select_rows(values, range(0, len(values), len(values) // _SAMPLED_ROWS + 1))[:]
        if non_steps := [steps[index] for index in roles.find_non_step_columns(sample)]:
            raise DataError(
                f"{self.origin}: {self.format_names(non_steps)} may be an identifier, a time "
                f"or the label. Exclude it with {option('ignore')}, or select it with "
                f"{option('label')}."
            )
        if self._is_images:
            constant_columns = [
                steps[index] for index in np.flatnonzero(np.ptp(sample, axis=0) == 0)
            ]
            example = (
                f" such as {self.format_names(constant_columns)}"
                if 0 < len(constant_columns) <= 3
                else ""
            )
            raise DataError(
                f"{self.origin}: its {len(steps)} columns from {schema.steps} are not square "
                f"images. Exclude others{example} with {option('ignore')}, save other shapes as "
                ".npz, or for a time series use a ring design."
            )
        return values

    def _read_cells(self, columns: Sequence[int]) -> list[list[str]]:
        """Return whole columns as normalized labels. Each is read only once."""
        if unread_columns := [column for column in columns if column not in self._cells]:
            cells = zip(*self._table.iterate_cells(unread_columns), strict=True)
            for column, texts in zip(unread_columns, cells, strict=True):
                self._cells[column] = list(map(normalize_label, texts))
        return [self._cells[column] for column in columns]

    def _is_square_image(self, columns: Sequence[int]) -> bool:
        pixel_count = len(columns)
        return (
            self._is_images
            and pixel_count >= _MIN_PIXELS
            and isqrt(pixel_count) ** 2 == pixel_count
        )

    def _inspect_columns(self, width: int, ignored_columns: set[int]) -> tuple[list[int], set[int]]:
        """Return the columns that are in use, and those that contain mostly names."""
        non_numeric_columns = sorted(set(range(width)) - set(self._table.numeric_columns))
        rows = islice(self._table.iterate_cells(non_numeric_columns), _PREVIEW_ROWS)
        texts = dict(zip(non_numeric_columns, zip(*rows, strict=True), strict=False))
        columns = [column for column in range(width) if column not in ignored_columns]
        while not is_named(self.names[columns[-1]]) and not any(texts.get(columns[-1], "0")):
            columns.pop()  # Each row ends in a delimiter.
        return columns, {c for c in texts if 2 * sum(map(roles.is_name, texts[c])) > len(texts[c])}

    def _find_step_family(self, columns: list[int]) -> list[int]:
        titles = [self._table.get_name(column) for column in columns]
        family = [columns[index] for index in roles.find_numbered_columns(titles)]
        # pandas numbers unnamed columns, the label among them.
        is_default_header = list(filter(None, titles)) == list(map(str, range(len(family))))
        return [] if is_default_header else family

    def _find_identifiers(self, columns: list[int], family: list[int]) -> set[int]:
        """Return the identifier columns. An unnamed column qualifies only if first or last."""
        if self._is_square_image(columns):
            return set()
        numeric_columns = sorted(set(columns) & set(self._table.numeric_columns))
        # Where the inner steps also rise from row to row, a ramp is only a trend in the data.
        inner_columns = numeric_columns[len(numeric_columns) // 2 :][:2]
        has_trend = all(roles.is_ramp(self._table.get_head(column)) for column in inner_columns)
        identifiers = set()
        for column in set(numeric_columns) - set(family):
            if is_named(self.names[column]) or column in (columns[0], columns[-1]):
                name, head = self.names[column], self._table.get_head(column)
                if roles.is_key(name, head) or (roles.is_ramp(head) and not has_trend):
                    identifiers.add(column)
        return identifiers

    def _select_label(
        self,
        columns: list[int],
        family: list[int],
        identifiers: set[int],
        stored_schema: Schema | None,
    ) -> int | None:
        if (label := self._options.label) is not None:
            return (
                None
                if str(label).lower() == "none"
                else self.find_column(label, is_role_option=True)
            )
        has_header = any(map(self._table.get_name, columns))
        if self._path and has_archive_name(self._path) and not has_header:
            return columns[0]
        stored_label = (
            self.find_stored([stored_schema.label or ""], stored_schema) if stored_schema else []
        )
        if stored_label and is_named(self.names[stored_label[0]]):
            return stored_label[0]
        if named_columns := [
            column for column in columns if LABEL_NAME.fullmatch(self.names[column])
        ]:
            exact_matches = [
                column for column in named_columns if self.names[column].lower() == "label"
            ]
            return self._select_one_label(exact_matches or named_columns)
        if family:
            return self._infer_label_by_values(sorted(set(columns) - set(family)), stored_schema)
        # With one example of each class, in order, the labels count like a row index.
        counters = [] if has_header else sorted(identifiers)
        cells = dict(zip(counters, self._read_cells(counters), strict=True))
        counter = next((c for c in counters if roles.score_label_column(cells[c])), None)
        columns = [column for column in columns if column not in identifiers]
        if len(columns) < 3 or self._is_square_image(columns):
            return counter
        return self._infer_label_at_ends(columns, counter, stored_schema, stored_label)

    def _infer_label_by_values(
        self, columns: list[int], stored_schema: Schema | None
    ) -> int | None:
        """Return the label column, preferring a varying one, then one with no identifier's name."""
        if stored_schema and stored_schema.steps and is_named(stored_schema.label or "column 1"):
            return None  # The model's label column has a name, and this header lacks it.
        columns, ranks = [column for column in columns if is_named(self.names[column])], {}
        for column, cells in zip(columns, self._read_cells(columns), strict=True):
            has_key_name = bool(roles.IDENTIFIER_NAME.fullmatch(self.names[column]))
            is_excluded = has_key_name and (stored_schema or len(set(cells)) == len(cells))
            if roles.score_label_column(cells) and not is_excluded:
                ranks[column] = (len(set(cells)) > 1, not has_key_name)
        return self._select_one_label([c for c in ranks if ranks[c] == max(ranks.values())])

    def _infer_label_at_ends(
        self,
        columns: list[int],
        counter: int | None,
        stored_schema: Schema | None,
        stored_label: list[int],
    ) -> int | None:
        """Choose among the first column, the last, a `counter` and no label."""
        neighbours, evidence = {columns[0]: columns[1], columns[-1]: columns[-2]}, {}
        for column, cells in zip(neighbours, self._read_cells(list(neighbours)), strict=True):
            if column in stored_label and roles.score_label_column(cells):
                return column
            background = np.nan
            if neighbours[column] in self._table.numeric_columns:
                background = float(np.median(self._table.get_head(neighbours[column])))
            evidence[column] = roles.score_label_column(cells, background)
        max_evidence = max(evidence.values())
        candidates = [column for column in evidence if evidence[column] == max_evidence]
        if max_evidence == LabelEvidence.NAMES:
            return self._select_one_label(candidates)
        extra_count = (
            len(columns) - stored_schema.step_count
            if stored_schema and stored_schema.step_count
            else None
        )
        if extra_count == 0 or (counter is not None and max_evidence < LabelEvidence.CLASS_NUMBERS):
            return counter
        has_extra_column = self._is_images or extra_count == 1
        if not max_evidence and not has_extra_column:
            return None
        is_constant = len(set(self._cells[candidates[0]])) == 1  # One class, or padding.
        if not max_evidence or (stored_schema and is_constant and not has_extra_column):
            raise self._make_label_error(list(evidence))
        return self._select_one_label(candidates)

    def _select_one_label(self, candidates: list[int]) -> int | None:
        """Return the first of `candidates`. Raise DataError unless all define the same classes."""
        if len(candidates) > 1:
            columns = self._read_cells(candidates)
            class_count = len(set(zip(*columns, strict=True)))
            are_equivalent = all(len(set(cells)) == class_count for cells in columns)
            if not (are_equivalent and is_named(self.names[candidates[0]])):
                raise self._make_label_error(candidates)
        return next(iter(candidates), None)

    def _make_label_error(self, candidates: list[int]) -> DataError:
        return DataError(
            f"{self.origin} may have its labels in {self.format_names(candidates, ' or ')}. "
            f"Select a column by name or number with {option('label')}, or pass "
            f"{option('label', 'none')}."
        )

    def _sort_steps(self, steps: list[int]) -> list[int]:
        """Sort `steps` by numeric suffix (t2 before t10). Descending lags keep their order."""
        if not steps:
            raise DataError(f"{self.origin} has no columns of steps or pixels.")
        names = [self._table.get_name(column) for column in steps]
        stem = re.split(r"\d", names[0])[0]
        if not all(name.startswith(stem) and name[len(stem) :].isdecimal() for name in names):
            return steps
        sorted_steps = sorted(steps, key=lambda c: int(self._table.get_name(c)[len(stem) :]))
        return steps if sorted_steps == steps[::-1] and not self._is_images else sorted_steps
