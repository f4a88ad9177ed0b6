"""The roles, units and sample period of a dataset's columns, and the check of new data."""

import re
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from rclab_hw.arrays import Floats
from rclab_hw.errors import DataError
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.support.units import compute_conversion_factor
from rclab_hw.support.wording import option

DECLARED_PERIOD_TOLERANCE = 1e-6
"""For a sample rate that a file's metadata states."""

_SI_RATIOS = (1, 1e3, 1e6, 1e9)
_CALENDAR_RATIOS = (60, 3600, 86400, 604800, 2.63e6, 3.156e7)


class SamplePeriod(FrozenModel):
    """The time from one sample to the next."""

    value: PositiveFloat
    unit: str
    """Either "s", or empty for a time column whose header gives no unit."""
    tolerance: float
    """The relative uncertainty of `value`."""

    def __str__(self) -> str:
        number = f"{self.value:,.0f}" if self.value >= 1000 else f"{self.value:.4g}"
        rate = f" ({1 / self.value:,.6g} Hz)" if self.value < 1 else ""
        return f"{number} s{rate}" if self.unit else number

    def is_equivalent(self, other: "SamplePeriod") -> bool:
        """A period with no unit may be in another unit of time than `other`."""
        ratio = max(self.value / other.value, other.value / self.value)
        allowed_ratios: tuple[float, ...] = (1,) if self.unit and other.unit else _SI_RATIOS
        if self.unit != other.unit:
            allowed_ratios += _CALENDAR_RATIOS
        tolerance = max(self.tolerance, other.tolerance)
        return bool(np.isclose(ratio, allowed_ratios, rtol=tolerance).any())


class Schema(FrozenModel):
    """How a dataset's columns were read. A column with no header is named like "column 2"."""

    error_type = DataError

    inputs: tuple[str, ...] = ()
    steps: str | None = None
    """The columns of steps or pixels, such as "t0 to t39", if each row is one example."""
    targets: tuple[str, ...] = ()
    label: str | None = None
    time: tuple[str, ...] = ()
    time_source_count: int = 0
    """How many of the first `time` columns gave each row its time. The others only repeat it."""
    ignored: tuple[str, ...] = ()
    units: dict[str, str] = {}  # noqa: RUF012 (pydantic copies a default)
    converted_from: dict[str, str] = {}  # noqa: RUF012
    """The data's own unit, for each column that was converted to a model's."""
    sample_period: SamplePeriod | None = None
    column_count: int | None = None
    """The width of the table, to which names such as "column 2" refer."""
    step_count: int | None = None
    """The length of every sequence, if they are all equally long."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that are set, as JSON values."""
        return self.model_dump(mode="json", exclude_defaults=True)


def is_named(name: str) -> bool:
    """Whether a column's name comes from a header, and not from its position."""
    return not re.fullmatch(r"(column|channel|input|target) \d+", name)


def check_schema(
    expected_schema: Schema,
    actual_schema: Schema,
    origin: object,
    reference: str = "the training data",
) -> tuple[Schema, Floats]:
    """Check the data from `origin` against that of `reference`. Columns pair up in order.

    Return `actual_schema` in the expected units, and the conversion factor of each column.
    """
    period, expected_period = actual_schema.sample_period, expected_schema.sample_period
    if period and expected_period and not period.is_equivalent(expected_period):
        hint = (
            f", or add {option('ignore', actual_schema.time[0])} if it is wrong"
            if actual_schema.time
            else ""
        )
        raise DataError(
            f"{origin} has a sample period of {period}; expected {expected_period}, as in "
            f"{reference}.\nResample it{hint}."
        )
    expected_names = dict(zip(actual_schema.targets, expected_schema.targets, strict=False))
    expected_names |= zip(actual_schema.inputs, expected_schema.inputs, strict=False)
    factors, units, converted_from = [], dict(actual_schema.units), {}
    for name in (*actual_schema.inputs, *actual_schema.targets):
        unit = actual_schema.units.get(name)
        expected_unit = expected_schema.units.get(expected_names.get(name, ""))
        factor = compute_conversion_factor(unit, expected_unit) if unit and expected_unit else 1
        if factor is None:
            raise DataError(
                f"{origin}: column '{name}' has the unit {unit}; expected {expected_unit}, as in "
                f"{reference}. Convert it to {expected_unit}."
            )
        if factor != 1:
            units[name], converted_from[name] = str(expected_unit), actual_schema.units[name]
        factors.append(factor)
    return actual_schema.replace(units=units, converted_from=converted_from), np.array(
        factors, float
    )
