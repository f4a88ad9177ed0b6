"""Parsers for Quartus's fitter and timing reports."""

import re
from collections import Counter
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from rclab_hw.support.files import translate_read_errors
from rclab_hw.verilog import Resources

REVISION = "rclab"

_TIMING_CHECK = re.compile(r"^Type +: (.+)\nSlack +: (-?[\d.]+)", re.MULTILINE)
_ENTITY_TABLE = re.compile(r"^; Fitter Resource Utilization by Entity.*?\n\n", re.M | re.DOTALL)
_ENTITY_ROW = re.compile(r"^; +\|(\w+):[^;]*; (\d+)", re.MULTILINE)


@dataclass(frozen=True)
class Reports:
    """The resource usage and worst slack of a finished compile."""

    used: Resources
    cells_by_module: Counter[str]
    """The logic cells of all instances of each module."""
    worst_slack_ns: float
    worst_check: str


def get_output_path(directory: Path, suffix: str) -> Path:
    """Return the path of the Quartus output file with this `suffix`."""
    return directory / "output_files" / f"{REVISION}{suffix}"


def read_reports(directory: Path) -> Reports:
    """Parse a project's fitter and timing reports."""
    with translate_read_errors(
        get_output_path(directory, ".fit.summary"), "a fitter summary"
    ) as file:
        summary = _read_report(file)
        _search_report("Fitter Status : (Successful)", summary, "a successful fit")
        cell_count = _parse_count("Total logic elements", summary)
        # An 18 x 18 multiplier is two of Quartus's elements.
        multiplier_count = ceil(_parse_count("Embedded Multiplier 9-bit elements", summary) / 2)

    with translate_read_errors(get_output_path(directory, ".fit.rpt"), "a fitter report") as file:
        report = _read_report(file)
        ram_block_count = _parse_count("; M9Ks", report)
        cells_by_module: Counter[str] = Counter()
        for module, count in _ENTITY_ROW.findall(
            _search_report(_ENTITY_TABLE, report, "usage by entity")[0]
        ):
            cells_by_module[module] += int(count)

    with translate_read_errors(
        get_output_path(directory, ".sta.summary"), "a timing summary"
    ) as file:
        timing = _read_report(file)
        _search_report(_TIMING_CHECK, timing, "any slack")
        # A truncated summary could omit a check that fails.
        _search_report(r"\n-+\s*\Z", timing, "its closing line, so it is truncated")
        slack_ns, check = min((float(slack), name) for name, slack in _TIMING_CHECK.findall(timing))

    return Reports(
        Resources(cell_count, ram_block_count, multiplier_count), cells_by_module, slack_ns, check
    )


def _read_report(file: Path) -> str:
    return file.read_text(encoding="latin-1")  # Reports hold a degree sign in this encoding.


def _search_report(pattern: str | re.Pattern[str], text: str, description: str) -> re.Match[str]:
    if not (match := re.search(pattern, text)):
        raise ValueError(f"it does not contain {description}")
    return match


def _parse_count(label: str, text: str) -> int:
    return int(
        _search_report(rf"{label} +[:;] ([\d,]+) /", text, label.strip("; "))[1].replace(",", "")
    )
