"""Charts of the class scores and the confusion matrix."""

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from rclab_gui import theme
from rclab_gui.widgets import CENTRE, scale_font
from rclab_hw.arrays import Floats
from rclab_hw.readout.classification.scores import Confusion

_UNCLIPPED = int(CENTRE | Qt.TextFlag.TextDontClip)
_MIN_SCORE, _MAX_SCORE = -1.2, 1.0


class _Chart(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setFont(scale_font(self.font(), 0.9))

    def minimumSizeHint(self) -> QSize:
        return QSize(90, 60)

    def draw_text(self, painter: QPainter, box: QRectF, text: str, colour: str) -> None:
        """Draw `text` centred in `box`, unless it does not fit."""
        metrics = painter.fontMetrics()
        if metrics.horizontalAdvance(text) <= box.width() and metrics.capHeight() < box.height():
            painter.setPen(QColor(colour))
            painter.drawText(box, _UNCLIPPED, text)


class ScoreBars(_Chart):
    """A bar for each class. The predicted class is coloured, and the true class is outlined."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.scores: Floats | None = None
        self._true_class: str | None = None

    def show_scores(self, names: list[str], scores: Floats | None, true_class: str | None) -> None:
        self.names, self.scores, self._true_class = names, scores, true_class
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.scores is None:
            return
        colours, line_height = theme.get_current_theme(), self.fontMetrics().height() + 2
        pitch, baseline_y = self.width() / len(self.names), self.height() - line_height - 3
        heights = np.interp(self.scores, (_MIN_SCORE, _MAX_SCORE), (2, baseline_y))
        with QPainter(self) as painter:
            for index, (name, height) in enumerate(zip(self.names, heights.tolist(), strict=True)):
                colour = colours.faint
                if index == self.scores.argmax():
                    colour = colours.blue if self._true_class in (None, name) else colours.orange
                bar = QRectF((index + 0.15) * pitch, baseline_y - height, 0.7 * pitch, height)
                painter.fillRect(bar, QColor(colour))
                label_rect = QRectF(index * pitch + 0.5, baseline_y + 2, pitch - 1, line_height)
                is_true = name == self._true_class
                self.draw_text(
                    painter, label_rect, name, colours.text if is_true else colours.muted
                )
                if is_true:
                    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                    painter.drawRoundedRect(label_rect, 4, 4)
                    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)


class ConfusionGrid(_Chart):
    """The confusion matrix: true classes by predicted classes, shaded by fraction of the row."""

    def __init__(self) -> None:
        super().__init__()
        self.confusion: Confusion | None = None
        self.setToolTip("Rows are true classes, and columns are predictions.")

    def show_confusion(self, confusion: Confusion | None) -> None:
        if confusion is not self.confusion:
            self.confusion = confusion
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.confusion:
            return
        colours, counts = theme.get_current_theme(), self.confusion.counts
        names, margin = self.confusion.classes.astype(str).tolist(), self.fontMetrics().height()
        max_name_width = max(map(self.fontMetrics().horizontalAdvance, names)) + 6
        left_margin = max(margin, min(max_name_width, self.width() // 4))
        width, height = (
            (self.width() - left_margin) / len(names),
            (self.height() - margin) / len(names),
        )
        shades = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(1))
        with QPainter(self) as painter:
            painter.setFont(scale_font(self.font(), min(1, height / margin + 0.15)))
            grid = QRectF(left_margin, 0, width * len(names), height * len(names))
            painter.fillRect(grid, QColor(colours.window))
            for i, name in enumerate(names):
                self.draw_text(
                    painter, QRectF(0, i * height, left_margin, height), name, colours.muted
                )
                column_label_rect = QRectF(left_margin + i * width, grid.bottom(), width, margin)
                self.draw_text(painter, column_label_rect, name, colours.muted)
            for true_index, predicted_index in np.argwhere(counts).tolist():
                cell = QRectF(
                    left_margin + predicted_index * width, true_index * height, width, height
                )
                shade = float(shades[true_index, predicted_index])
                hue = colours.blue if true_index == predicted_index else colours.orange
                painter.fillRect(cell, theme.mix_colours(colours.window, hue, shade))
                text_colour = colours.on_blue if shade > 0.65 else colours.text
                self.draw_text(
                    painter,
                    cell,
                    _format_count(int(counts[true_index, predicted_index])),
                    text_colour,
                )


def _format_count(count: int) -> str:
    return str(count) if count < 1000 else f"{count // 1000}k"
