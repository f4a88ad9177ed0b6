"""Selecting the inputs, target and horizon of a series file."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QWidget

from rclab_gui import theme
from rclab_gui.panels.panel import create_form
from rclab_gui.widgets import create_column, create_combo_box
from rclab_hw.arrays import Floats
from rclab_hw.live import Worker
from rclab_hw.live.state import Preview

_HORIZONS = (0, 1, 2, 3, 5, 10, 12, 20, 24, 50, 84, 100)


class _PreviewPlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.values: Floats = np.empty((0, 2))
        self.setFixedHeight(30)
        self.setToolTip("The first steps of the input (grey) and the target (blue)")

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.get_current_theme()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for values, colour in zip(self.values.T, (colours.muted, colours.blue), strict=True):
                if len(values := values[np.isfinite(values)]):
                    y = np.interp(values, (values.min(), values.max()), (self.height() - 1, 1))
                    painter.setPen(QColor(colour))
                    painter.drawPolyline([*map(QPointF, np.linspace(0, self.width(), len(y)), y)])


class ColumnSelector(QWidget):
    """A combo box for each input of the design, one for the target and one for the horizon."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker
        self._preview: Preview | None = None
        self.inputs: list[QComboBox] = []
        self._input_rows = create_column(spacing=4)
        self.target = create_combo_box(tooltip="The column to predict")
        self.horizon = create_combo_box(tooltip="The number of steps ahead to predict")
        self.preview_plot = _PreviewPlot()
        for box in (self.target, self.horizon):
            box.activated.connect(self._apply_selection)
        rows = create_form(
            {"Column": self._input_rows, "Target": self.target, "Horizon": self.horizon}
        )
        self.setLayout(create_column(rows, self.preview_plot, spacing=4))

    def show_preview(self, preview: Preview) -> None:
        if preview is self._preview:
            return
        self._preview, data = preview, preview.data
        names = data.column or ()
        while len(self.inputs) < len(names):
            self.inputs.append(
                box := create_combo_box(tooltip="The column to use as a reservoir input")
            )
            self._input_rows.addWidget(box)
            box.activated.connect(self._apply_selection)
        while len(self.inputs) > len(names):
            self.inputs.pop().deleteLater()
        input_items = {name: (name,) for name in preview.columns}
        for box, name in zip(self.inputs, names, strict=True):
            _set_items(box, input_items, (name,))
        targets: dict[str, tuple[str, ...]] = (
            {} if data.roles.target_data else {"same as input": ()}
        )
        targets |= {name: (name,) for name in preview.target_columns}
        _set_items(self.target, targets, data.target or ())
        _set_items(self.horizon, {f"+{steps}": (steps,) for steps in _HORIZONS}, data.horizon or ())
        self.preview_plot.values = preview.values
        self.preview_plot.update()

    def _apply_selection(self) -> None:
        assert self._preview
        data = replace(
            self._preview.data,
            column=tuple(box.currentText() for box in self.inputs),
            target=tuple(self.target.currentData()) or None,
            horizon=tuple(self.horizon.currentData()),
        )
        self._worker.submit_call(self._worker.bench.choose_data, data)


def _set_items(
    box: QComboBox, items: Mapping[str, tuple[object, ...]], selected_value: tuple[object, ...]
) -> None:
    # A search or a run file can select values that are not listed.
    if selected_value not in items.values():
        items = {", ".join(map(str, selected_value)): selected_value, **items}
    box.clear()
    for text, value in items.items():
        box.addItem(text, list(value))
    box.setCurrentIndex(list(items.values()).index(selected_value))
