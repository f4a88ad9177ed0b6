"""The base class of the tool windows."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from rclab_gui.widgets import LayoutItem, Log, create_column


class ToolWindow(QWidget):
    """A non-modal window above the main window. Escape closes it."""

    def __init__(self, parent: QWidget, title: str, size: QSize) -> None:
        super().__init__(parent, Qt.WindowType.Dialog)
        self.setWindowTitle(title)
        self.resize(size.boundedTo(self.screen().availableSize() * 0.9))
        QShortcut(QKeySequence.StandardKey.Cancel, self, self.close)

    def open(self) -> None:
        self.show()
        self.poll_status()
        self.raise_()
        self.activateWindow()

    def poll_status(self) -> None:
        """Update time-varying values. The window calls this several times a second."""

    def set_contents(self, *items: LayoutItem) -> None:
        layout = create_column(*items)
        layout.setContentsMargins(10, 10, 10, 10)
        self.setLayout(layout)


class TextWindow(ToolWindow):
    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent, title, QSize(680, 460))
        self.log = Log()
        self.set_contents(self.log)
