"""Fill values are rejected or dropped, and true extremes are kept."""

import numpy as np
import pytest

from rclab_hw.data.series import SeriesFile
from rclab_hw.errors import DataError, UsageError

RNG = np.random.default_rng(0)
LEVEL = np.round(80 + 30 * np.sin(np.arange(120) / 3), 2)
WAVE = np.sin(np.arange(500) * 0.7)
TRUE_EXTREMES = {
    "clipped": np.clip(300 * WAVE, -200, 200),
    "clipped below": np.clip(1500 * WAVE, -999, None),
    "clipped above": np.clip(np.exp(8 * WAVE), None, 999),
    "sparse counts": RNG.poisson(0.05, 500) * RNG.integers(1, 100, 500),
    "pulses": np.where(WAVE > 0.95, 1000, RNG.normal(size=500)),
    "negative pulses": np.where(WAVE > 0.95, -200, 0),
    "two levels": np.where(WAVE > 0, 9999, 0),
    "symbols": RNG.choice([-300, -100, 100, 300], 500),
    "rainfall": np.where(WAVE > 0.8, RNG.uniform(20, 30, 500), 0),
    "one true dip": np.r_[LEVEL, -200, LEVEL],
}


@pytest.fixture
def read_cells(tmp_path):
    def read_cells(cells, missing=None, has_dates=True, limit=None):
        days = np.datetime64("2022-03-01") + np.arange(len(cells))
        rows = [f"{day}," * has_dates + f"{cell}\n" for day, cell in zip(days, cells, strict=True)]
        (tmp_path / "a.csv").write_text("day," * has_dates + "level\n" + "".join(rows))
        return SeriesFile(tmp_path / "a.csv", missing=missing).read([int(has_dates)], limit)

    return read_cells


def insert_missing(cell):
    return [*LEVEL[:40], *[cell] * 4, *LEVEL[44:]]


@pytest.mark.parametrize(
    "fill_value", [-200, -999, -9999, -99.9, -999.25, 9999, 999.9, -127, 9.9e37]
)
def test_fill_value_is_rejected_with_row_number_and_option(read_cells, fill_value):
    with pytest.raises(DataError, match=r"row 42, column 2 \(level\).*missing='none'") as error:
        read_cells(insert_missing(fill_value))
    suggested = str(error.value).split("'")[1]
    assert len(read_cells(insert_missing(fill_value), suggested)) == 116
    assert read_cells(insert_missing(fill_value), "none")[:][40, 0] == fill_value


@pytest.mark.parametrize("values", TRUE_EXTREMES.values(), ids=TRUE_EXTREMES)
def test_valid_extreme_values_are_not_treated_as_fill_values(read_cells, values):
    assert read_cells(values)[:][:, 0].tolist() == values.tolist()


@pytest.mark.parametrize("has_dates", [True, False])
@pytest.mark.parametrize(
    ("cell", "missing"), [(-200, -200), ("", "nan"), ("NaN", np.nan), ("#N/A", "-200"), (".", 0)]
)
def test_rows_with_missing_values_are_dropped_and_create_a_break(
    read_cells, has_dates, cell, missing
):
    dataset = read_cells(insert_missing(cell), missing, has_dates, limit=100)
    assert list(dataset.order) == [*range(40), *range(44, 104)]
    assert dataset[:][:, 0].tolist() == LEVEL[dataset.order].tolist()
    cause = (
        "days are missing after 2022-04-09"
        if has_dates
        else "samples are missing after data row 40"
    )
    assert [(gap.step, gap.cause) for gap in dataset.breaks] == [(40, f"4 {cause}")]


def test_second_fill_value_is_detected(read_cells):
    cells = [*insert_missing(-999), -9999]
    with pytest.raises(DataError, match=r"row 42.*missing='-9999 -999'"):
        read_cells(cells, -9999)
    assert len(read_cells(cells, "-9999 -999")) == 116


def test_fill_value_matches_in_single_precision(tmp_path):
    np.save(tmp_path / "a.npy", np.array(insert_missing(-99.9), np.float32))
    assert len(SeriesFile(tmp_path / "a.npy", missing=-99.9).read([0])) == 116


def test_missing_option_rejects_text_cells_empty_results_and_invalid_values(read_cells):
    with pytest.raises(DataError, match=r"row 42.*'over'"):
        read_cells(insert_missing("over"), "nan")
    with pytest.raises(DataError, match="every row has a missing value"):
        read_cells([5, 5, 5], 5)
    with pytest.raises(UsageError, match="a number, nan or none"):
        read_cells(LEVEL, "some")
