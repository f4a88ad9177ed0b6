"""Driving the GUI from a script, for benchmarks and screenshots."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from PySide6.QtCore import QEventLoop, QSettings, QTimer

from rclab_gui.app import get_application
from rclab_gui.window import Window
from rclab_hw.errors import RclabError


@contextmanager
def open_temporary_window(width: int, height: int) -> Iterator[tuple[Window, Path]]:
    """Yield a window and a temporary directory, which contains its settings and data."""
    get_application()
    with TemporaryDirectory(prefix="rclab-") as directory:
        window = Window(
            QSettings(f"{directory}/gui.ini", QSettings.Format.IniFormat), Path(directory)
        )
        try:
            window.resize(width, height)
            window.show()
            yield window, Path(directory)
        finally:
            window.shut_down()


def run_until(window: Window, condition: Callable[[], object]) -> None:
    """Run the event loop until `condition()` is true. Raise an error that the GUI shows."""
    loop, timer, notice = QEventLoop(), QTimer(interval=10), window.central_widget.notice

    def has_failed() -> bool:
        return notice.isVisible() and notice.property("role") == "error"

    timer.timeout.connect(lambda: loop.quit() if condition() or has_failed() else None)
    timer.start()
    loop.exec()
    timer.stop()
    if has_failed():
        raise RclabError(notice.text.text())


def run_for(window: Window, duration_s: float) -> None:
    end_s = monotonic() + duration_s
    run_until(window, lambda: monotonic() >= end_s)
