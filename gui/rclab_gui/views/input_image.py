"""The input image and the drawing pad."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from rclab_gui import theme
from rclab_gui.widgets import CENTRE
from rclab_hw.arrays import Floats

Stroke = list[tuple[float, float]]


class _Square(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def minimumSizeHint(self) -> QSize:
        return QSize(48, 48)

    def get_square_rect(self) -> QRectF:
        side = min(self.width(), self.height()) - 1
        return QRectF((self.width() - side) / 2, (self.height() - side) / 2, side, side)


class InputImage(_Square):
    """Shows an array of levels from 0 to 1, one square per element."""

    def __init__(self) -> None:
        super().__init__()
        self.levels: Floats = np.zeros((1, 1))

    def show_levels(self, levels: Floats) -> None:
        self.levels = levels
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, (height, width) = theme.get_current_theme(), self.levels.shape
        indices = np.ascontiguousarray(np.rint(self.levels * 8), np.uint8)
        image = QImage(indices.data, width, height, width, QImage.Format.Format_Indexed8)
        image.setColorTable(
            [theme.mix_colours(colours.window, colours.text, i / 8).rgb() for i in range(9)]
        )
        with QPainter(self) as painter:
            painter.drawImage(self.get_square_rect(), image)


class DrawingPad(_Square):
    """The left button draws and the right one clears. Coordinates are fractions of the side."""

    drawn = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.strokes: list[Stroke] = []
        # Taking the focus commits a spin box that is being edited.
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setToolTip("Draw a digit. A right click clears it.")

    def clear(self) -> None:
        self.strokes = []
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.strokes.append([])
            self.mouseMoveEvent(event)
        else:
            self.clear()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.strokes and event.buttons() & Qt.MouseButton.LeftButton:
            position = (
                event.position() - self.get_square_rect().topLeft()
            ) / self.get_square_rect().width()
            self.strokes[-1].append((min(max(position.x(), 0), 1), min(max(position.y(), 0), 1)))
            self.update()
            self.drawn.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, square = theme.get_current_theme(), self.get_square_rect()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colours.faint), 1, Qt.PenStyle.DashLine))
            painter.drawRoundedRect(square, 4, 4)
            if not self.strokes:
                painter.setPen(QColor(colours.muted if self.isEnabled() else colours.faint))
                painter.drawText(square, CENTRE, "Draw a\ndigit here")
            pen = QPen(QColor(colours.text), square.width() / 14)
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)
            pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
            painter.setPen(pen)
            painter.setClipRect(square)
            for stroke in self.strokes:
                points = [square.topLeft() + QPointF(x, y) * square.width() for x, y in stroke]
                painter.drawPoint(points[0])
                painter.drawPolyline(points)
