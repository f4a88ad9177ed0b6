"""Formatting a report as text, for the CLI and the GUI."""

from collections.abc import Iterator, Mapping
from math import isnan
from typing import Any

from rclab_hw.support.printable import escape_unprintable
from rclab_hw.support.units import split_unit

_SOURCE_DESCRIPTIONS = {
    "mock": "mock (the simulated board, a software model)",
    "routed": "routed (the router's figures for one build, not measured)",
    "rtl": "rtl (the Verilog, simulated in Icarus)",
}
MAX_LISTED = 20
_MAX_SCHEMA_NAMES = 6


def format_report_lines(report: Mapping[str, Any], indent: str = "") -> Iterator[tuple[str, str]]:
    """Yield (name, formatted value) for each field. Fields of a nested report are indented."""
    for key, value in report.items():
        name = indent + escape_unprintable(key).replace("_", " ")
        if key == "schema":
            yield name, escape_unprintable(format_schema(value))
        elif isinstance(value, Mapping):
            yield name, ""
            yield from format_report_lines(value, indent + "  ")
        else:
            yield name, escape_unprintable(_format_value(str(key), value))


def format_schema(schema: Mapping[str, Any]) -> str:
    """Return one sentence, such as "inputs u (mV); time t; sample period 0.01 s."."""
    units, converted_from = schema.get("units", {}), schema.get("converted_from", {})

    def format_column(name: str) -> str:
        if name in converted_from:
            return f"{name} (converted from {converted_from[name]} to {units[name]})"
        return f"{name} ({units[name]})" if name in units and not split_unit(name)[1] else name

    parts = []
    for role in ("inputs", "steps", "targets", "label", "time", "ignored"):
        if names := schema.get(role):
            names = [names] if isinstance(names, str) else names
            listed_names = ", ".join(map(format_column, names[:_MAX_SCHEMA_NAMES]))
            unlisted_count = len(names) - _MAX_SCHEMA_NAMES
            parts.append(
                f"{role}: {listed_names}" + f" and {unlisted_count} more" * (unlisted_count > 0)
            )
    if period := schema.get("sample_period"):
        parts.append(f"sample period: {period['value']:.6g} {period['unit']}".rstrip())
    return "; ".join(parts) + "." if parts else "-"


def _format_value(key: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        suffix = f" ... ({len(value)} in all)" if len(value) > MAX_LISTED else ""
        return " ".join(_format_value(key, item) for item in value[:MAX_LISTED]) + suffix
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and isnan(value):
        return "-"
    if isinstance(value, float):
        return f"{value:.2%}" if "accuracy" in key else f"{value:.4g}"
    if key == "source":
        return _SOURCE_DESCRIPTIONS.get(value, str(value))
    return "-" if value is None else str(value)
