"""Deriving a schema from what formats 1 and 2 recorded of their data."""

from collections.abc import Mapping
from typing import Any

from rclab_hw.data.schema import DECLARED_PERIOD_TOLERANCE, SamplePeriod, Schema
from rclab_hw.support.units import compute_duration_s, split_unit

_FORMAT_2_PERIOD_TOLERANCE = 0.12


def add_schema(notes: Mapping[str, Any]) -> dict[str, Any]:
    """Return a run's notes or a model's settings as format 3 stores them.

    The older formats kept the columns' names and, in format 2, some sample periods.
    """
    notes, period = dict(notes), None
    inputs: list[str] = []
    targets: list[str] = []
    if framing := notes.get("framing"):
        inputs = framing["inputs"]
        targets = [] if framing["targets"] == inputs else framing["targets"]
        period = _convert_sample_period(*fields) if (fields := notes.pop("pace", None)) else None
    elif "feeding" in notes:
        notes["feeding"] = feeding = dict(notes["feeding"])
        inputs, rate_hz = feeding.pop("columns"), feeding.pop("rate_hz")
        if rate_hz:
            period = SamplePeriod(value=1 / rate_hz, unit="s", tolerance=DECLARED_PERIOD_TOLERANCE)
    units = {name: unit for name in (*inputs, *targets) if (unit := split_unit(name)[1])}
    schema = Schema(inputs=inputs, targets=targets, units=units, sample_period=period)
    return notes | {"schema": schema.to_dict()} if inputs or period else notes


def _convert_sample_period(period: float, time_column: str) -> SamplePeriod | None:
    """`time_column` is empty if `period` is in seconds."""
    unit_s = compute_duration_s(split_unit(time_column)[1]) if time_column else 1
    if not unit_s and period == 1:  # The column may only have counted the rows.
        return None
    return SamplePeriod(
        value=period * (unit_s or 1),
        unit="s" if unit_s else "",
        tolerance=_FORMAT_2_PERIOD_TOLERANCE,
    )
