"""Creating and arranging the docks that hold the panels."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QFrame, QMainWindow, QScrollArea

from rclab_gui.panels.panel import Panel
from rclab_gui.widgets import create_label

_WIDTH_EM = 19
_LEFT, _RIGHT = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
_BOTTOM = Qt.DockWidgetArea.BottomDockWidgetArea
_AREAS, _HEIGHTS = (_LEFT, _LEFT, _RIGHT, _RIGHT, _BOTTOM), (250, 420, 325, 345, 160)


def create_dock(panel: Panel, window: QMainWindow) -> QDockWidget:
    dock = QDockWidget(panel.title, window)
    dock.setObjectName(panel.layout_key or panel.title)
    heading = create_label(panel.title, "heading")
    heading.setContentsMargins(10, 8, 10, 3)
    dock.setTitleBarWidget(heading)
    dock.setFeatures(dock.features() & ~QDockWidget.DockWidgetFeature.DockWidgetFloatable)
    scroll_area = QScrollArea(widgetResizable=True)
    scroll_area.setFrameShape(QFrame.Shape.NoFrame)
    # A click must not take the focus before `dispatch_action` runs.
    scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    scroll_area.setWidget(panel)
    dock.setWidget(scroll_area)
    return dock


def arrange_docks(window: QMainWindow, docks: Sequence[QDockWidget]) -> None:
    """Put two docks on each side, and the last one, hidden, at the bottom."""
    window.setCorner(Qt.Corner.BottomLeftCorner, _LEFT)
    window.setCorner(Qt.Corner.BottomRightCorner, _RIGHT)
    for dock, area in zip(docks, _AREAS, strict=True):
        window.addDockWidget(area, dock)
        dock.setVisible(area != _BOTTOM)
    width = _WIDTH_EM * window.fontMetrics().height()
    window.resizeDocks(docks[:-1], [width] * len(docks[:-1]), Qt.Orientation.Horizontal)
    window.resizeDocks(docks, list(_HEIGHTS), Qt.Orientation.Vertical)
