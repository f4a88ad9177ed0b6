"""Open a window, stream and close it COUNT times: python cycles.py COUNT"""

import gc
import sys
import threading

from PySide6.QtCore import QCoreApplication, QEvent, Qt
from PySide6.QtTest import QTest

from rclab_gui.automation import open_temporary_window, run_until


def run_cycle(index):
    with open_temporary_window(900, 600) as (window, _):
        start_page, toolbar = window.central_widget.start_page, window.toolbar
        QTest.mouseClick(
            start_page.kind_buttons["ring"] if index % 2 else start_page.start,
            Qt.MouseButton.LeftButton,
        )
        run_until(window, lambda: window.central_widget.frame and toolbar.stop.isEnabled())
        if index % 25 == 24:
            run_until(window, lambda: window.bench.state.training)
        if index % 3:  # The remaining cycles close while streaming.
            QTest.mouseClick(toolbar.widgetForAction(toolbar.stop), Qt.MouseButton.LeftButton)
            run_until(window, lambda: not window.bench.state.running)
        window.close()
        assert not window.isVisible()
        window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


for index in range(int(sys.argv[1])):
    run_cycle(index)
gc.collect()
remaining_threads = [
    thread for thread in threading.enumerate() if not thread.name.startswith("rclab-kernels")
]
assert remaining_threads == [threading.main_thread()]
