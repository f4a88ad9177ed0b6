"""Starting and stopping the GUI process."""

import gc
import os
import signal
import sys
from pathlib import Path

from PySide6.QtCore import QSettings, QStandardPaths, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from rclab_gui.window import Window

_SWITCH_INTERVAL_S = 0.001  # Limits the GIL latency between painting and the link's threads.


def get_application() -> QApplication:
    """Return the QApplication, creating and configuring it on the first call."""
    if isinstance(app := QApplication.instance(), QApplication):
        return app
    app = QApplication(["rclab"])
    app.setApplicationName("rclab")
    app.setStyle("Fusion")
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    _freeze_imported_objects(app)
    return app


def main(run: Path | None, url: str | None, design: Path | None) -> None:
    """Run the GUI until the main window closes or the process gets SIGINT or SIGTERM."""
    qInstallMessageHandler(_report_missing_display)
    app = get_application()
    qInstallMessageHandler(None)
    settings = QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "rclab", "gui")
    data_directory = QStandardPaths.writableLocation(
        QStandardPaths.StandardLocation.AppDataLocation
    )
    window = Window(settings, Path(data_directory))
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: app.exit())
    try:
        window.show()
        window.apply_arguments(run, url, design)
        app.exec()
    finally:
        window.shut_down()


def _freeze_imported_objects(app: QApplication) -> None:
    """Exclude imported objects from garbage collection, which takes 150 ms to scan them."""
    module_count = 0

    def freeze_after_imports() -> None:
        nonlocal module_count
        if module_count != len(sys.modules):
            module_count = len(sys.modules)
            gc.freeze()

    timer = QTimer(app, interval=100)
    timer.timeout.connect(freeze_after_imports)
    timer.start()
    freeze_after_imports()


def _report_missing_display(message_type: QtMsgType, context: object, message: str) -> None:
    """Report a missing display from Qt's message handler, before Qt aborts the process."""
    if message_type == QtMsgType.QtFatalMsg:
        print(
            "Error: Qt cannot open a window. Check DISPLAY (over ssh, use -X),\n"
            "and install the libraries that docs/gui.md lists.",
            file=sys.stderr,
            flush=True,
        )
        os._exit(1)
