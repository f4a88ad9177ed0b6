"""Reports on stdout, progress on stderr."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from shutil import get_terminal_size
from textwrap import wrap
from threading import Lock, Timer
from time import monotonic
from typing import Any

from rclab_hw.support.printable import escape_unprintable
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.reports import MAX_LISTED, format_report_lines

_MIN_TEXT_COLUMNS, _MAX_LINE_COLUMNS = 40, 100
_BAR_DELAY_S, _LOG_INTERVAL_S = 0.5, 5.0


def print_report(report: Mapping[str, Any], as_json: bool) -> None:
    """Print `report` as one JSON object, or as aligned name and value columns."""
    if as_json:
        print(json.dumps(_replace_non_finite(report)))
        return
    fields = {key: value for key, value in report.items() if key not in ("classes", "confusion")}
    lines = list(format_report_lines(fields))
    width = max(len(name) for name, _ in lines)
    text_width = max(
        min(get_terminal_size().columns, _MAX_LINE_COLUMNS) - width - 2, _MIN_TEXT_COLUMNS
    )
    for name, text in lines:
        first_line, *other_lines = _wrap_sentences(text, text_width)
        print(f"{name:<{width}}  {first_line}".rstrip())
        for line in other_lines:
            print(" " * (width + 2) + line)
    if "confusion" in report and len(report["classes"]) <= MAX_LISTED:
        _print_confusion(report["classes"], report["confusion"])


def open_progress_bar() -> AbstractContextManager[Progress]:
    """Show a progress bar if stderr is a terminal, and otherwise log a line every few seconds."""
    return _open_delayed_bar() if sys.stderr.isatty() else nullcontext(_make_progress_logger())


def _make_progress_logger() -> Progress:
    last_line, last_logged_s = "", monotonic()

    def report_progress(stage: str, done: int, total: int) -> None:
        nonlocal last_line, last_logged_s
        line = f"{stage}: {done}/{total}"
        if line != last_line and monotonic() - last_logged_s > _LOG_INTERVAL_S:
            print(escape_unprintable(line), file=sys.stderr)
            last_line, last_logged_s = line, monotonic()

    return report_progress


@contextmanager
def _open_delayed_bar() -> Iterator[Progress]:
    """Show the bar after _BAR_DELAY_S, so that short jobs do not import rich."""
    display, lock = silent, Lock()
    latest_progress: tuple[str, int, int] | None = None

    def report_progress(stage: str, done: int, total: int) -> None:
        nonlocal latest_progress
        with lock:
            latest_progress = stage, done, total
            display(*latest_progress)

    def show_bar() -> None:
        nonlocal display
        from rclab_hw.cli.progress import ProgressDisplay

        with lock:
            display = stack.enter_context(ProgressDisplay()).report
            if latest_progress:
                display(*latest_progress)

    with ExitStack() as stack:
        (timer := Timer(_BAR_DELAY_S, show_bar)).start()
        try:
            yield report_progress
        finally:
            timer.cancel()
            timer.join()


def _replace_non_finite(value: Any) -> Any:
    """Replace NaN and infinity, which JSON lacks, with None."""
    return json.loads(json.dumps(value), parse_constant=lambda _: None)


def _wrap_sentences(text: str, text_width: int) -> list[str]:
    """Wrap `text` only if it is a sentence, so that paths and commands can be copied."""
    if not text.endswith("."):
        return [text]
    return wrap(text, text_width, break_long_words=False, break_on_hyphens=False)


def _print_confusion(classes: list[Any], counts: list[list[int]]) -> None:
    names = [escape_unprintable(name) for name in classes]
    rows: list[list[object]] = [
        ["", *names],
        *([name, *row] for name, row in zip(names, counts, strict=True)),
    ]
    width = max(len(str(cell)) for row in rows for cell in row) + 1
    print("\nconfusion (a row for each true class, a column for each prediction)")
    for row in rows:
        print("".join(f"{cell!s:>{width}}" for cell in row))
