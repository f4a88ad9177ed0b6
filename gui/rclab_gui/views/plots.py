"""Plots with axes, on pyqtgraph."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFontMetrics, QMouseEvent

from rclab_gui import theme
from rclab_gui.widgets import scale_font
from rclab_hw.arrays import Array, Bytes, Floats

_AXIS_WIDTH = 72  # Fits a title and a tick label such as 1.5e+06.
_MAX_TICK_INTERVALS = 5.7  # The maximum number of tick intervals that pyqtgraph creates.
_ISOLATED_SPIKE_LEVEL = 64


class _LeftAxis(pg.AxisItem):  # type: ignore[misc]
    """An axis whose tick labels are at least one line height apart."""

    def tickSpacing(self, low: float, high: float, size: float) -> object:
        spacing_factor = (
            _MAX_TICK_INTERVALS * QFontMetrics(self.style["tickFont"]).ascent() / max(size, 1)
        )
        return super().tickSpacing(0, (high - low) * max(spacing_factor, 1), size)


class Plot(pg.PlotWidget):  # type: ignore[misc]
    """A themed plot. All left axes have the same width, so that stacked plots align."""

    def __init__(self, x_title: str, y_title: str) -> None:
        """If `x_title` is empty, the x axis also has no tick labels."""
        super().__init__(enableMenu=False, axisItems={"left": _LeftAxis("left")})
        self._titles = {"bottom": x_title, "left": y_title}
        self._curves: list[tuple[pg.PlotCurveItem, str, float]] = []
        self.box = self.getPlotItem().getViewBox()
        self.box.disableAutoRange()
        self.box.setMouseEnabled(False, False)
        self.hideButtons()
        self.setMinimumHeight(50)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.getPlotItem().setContentsMargins(0, 6, 14, 0)
        self.hint = pg.TextItem(anchor=(0, 0))
        """Explains why the plot is empty."""
        self.hint.setParentItem(self.box)
        self.hint.setPos(8, 4)
        self.getAxis("left").setWidth(_AXIS_WIDTH)
        for side in self._titles:
            axis = self.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(tickLength=4, maxTickLevel=1, hideOverlappingLabels=False)
            axis.setTickFont(scale_font(self.font(), 0.9))
        self.getAxis("left").setTickDensity(0.7)
        self.getAxis("left").setStyle(maxTextLevel=0)
        self.getAxis("bottom").setStyle(showValues=bool(x_title))

    def sizeHint(self) -> QSize:
        return QSize(200, 50)  # Small, so that only stretch factors set the size.

    def add_curve(
        self, colour: str, width: float = 1.5, is_filled: bool = False
    ) -> pg.PlotCurveItem:
        """`colour` names a field of the theme."""
        curve = pg.PlotCurveItem(antialias=True, fillLevel=0 if is_filled else None)
        curve.setSegmentedLineMode("on")  # Qt draws line segments much faster than a wide path.
        self.addItem(curve)
        self._curves.append((curve, colour, width))
        return curve

    def show_curves(self, x: Array, *ys: Array) -> None:
        """Set the curves to `ys`. Rescale only if they exceed the range or fill under a third."""
        for (curve, _, _), y in zip(self._curves, ys, strict=True):
            is_finite = np.isfinite(y)
            curve.setData(x[is_finite], y[is_finite])
        values = np.concatenate(ys)
        if len(values := values[np.isfinite(values)]) > 1:
            minimum, maximum = values.min(), values.max()
            view_min, view_max = self.box.viewRange()[1]
            if (
                minimum < view_min
                or maximum > view_max
                or 0 < maximum - minimum < (view_max - view_min) / 3
            ):
                self.box.setYRange(minimum, maximum, padding=0.15)

    def map_to_data(self, event: QMouseEvent) -> QPointF:
        """Return the position of `event` in data coordinates."""
        position: QPointF = self.box.mapSceneToView(self.mapToScene(event.position().toPoint()))
        return position

    def apply_theme(self) -> None:
        colours = theme.get_current_theme()
        self.setBackground(colours.card)
        self.hint.setColor(colours.muted)
        for side, title in self._titles.items():
            axis = self.getAxis(side)
            axis.setPen(colours.faint)
            axis.setTextPen(colours.muted)
            axis.setLabel(title or None, color=colours.muted)
        for curve, colour, width in self._curves:
            curve.setPen(getattr(colours, colour), width=width)
            curve.setBrush(theme.mix_colours(colours.card, getattr(colours, colour), 0.4))


class Raster(Plot):
    """Nodes against time. The wheel zooms, a drag pans, and a double click resets the zoom."""

    pointed = Signal()
    clicked = Signal(int)
    """Emitted with the node's index."""

    def __init__(self, x_title: str, colours: Sequence[str], *, spikes: bool = False) -> None:
        """`colours` are theme fields for levels 0 to 255. `spikes` preserves isolated spikes."""
        super().__init__(x_title, "node")
        self._colours, self._spikes = colours, spikes
        self.levels: Bytes = np.zeros((1, 1), np.uint8)
        self._extent = QRectF()
        self._pointer: QPointF | None = None
        self.image = pg.ImageItem(axisOrder="row-major", levels=(0, 255))
        self._crosshair = [pg.InfiniteLine(angle=angle) for angle in (90, 0)]
        for item in (self.image, *self._crosshair):
            self.addItem(item)
        self._set_pointer(None)
        self._pressed_at = QPointF()
        self.box.setMouseEnabled(True, True)
        self.box.sigYRangeChanged.connect(self._update_image)
        self.box.sigResized.connect(self._update_image)

    def show_levels(self, levels: Bytes, start: float, step: float) -> None:
        """Show (times, nodes) levels from 0 to 255, each column `step` wide."""
        self.levels = levels
        time_count, node_count = levels.shape
        if (extent := QRectF(start, -0.5, time_count * step, node_count)) != self._extent:
            self._extent = extent
            self.box.setLimits(
                xMin=start, xMax=extent.right(), yMin=-0.5, yMax=extent.bottom(),
                minXRange=min(4, time_count) * step, minYRange=min(6, node_count),
            )  # fmt: skip
            self.box.setRange(extent, padding=0)
        self._update_image()

    def get_column_bounds(self) -> Floats:
        """Return the start time of each column, then the end time of the last."""
        return np.linspace(self._extent.left(), self._extent.right(), len(self.levels) + 1)

    def get_hovered_cell(self) -> tuple[int, int] | None:
        """Return the (time index, node) under the mouse pointer, if any."""
        if self._pointer is None or not self._extent.contains(self._pointer):
            return None
        time_count, node_count = self.levels.shape
        fraction = (self._pointer.x() - self._extent.left()) / self._extent.width()
        return min(int(fraction * time_count), time_count - 1), min(
            round(self._pointer.y()), node_count - 1
        )

    def apply_theme(self) -> None:
        super().apply_theme()
        colours = theme.get_current_theme()
        colour_map = pg.ColorMap(None, [getattr(colours, name) for name in self._colours])
        self.image.setLookupTable(colour_map.getLookupTable(nPts=256, alpha=False))
        for line in self._crosshair:
            line.setPen(colours.text)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        position = self.map_to_data(event)
        self._set_pointer(position if self.box.viewRect().contains(position) else None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        self._pressed_at = event.position()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        position = self.map_to_data(event)
        is_click = (event.position() - self._pressed_at).manhattanLength() < 4
        if is_click and self.box.viewRect().contains(position):
            self.clicked.emit(min(max(round(position.y()), 0), self.levels.shape[1] - 1))

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self._set_pointer(None)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.box.setRange(self._extent, padding=0)
        self._pressed_at = QPointF(-9, -9)

    def hide_crosshair(self) -> None:
        self._set_pointer(None)

    def _set_pointer(self, pointer: QPointF | None) -> None:
        self._pointer = pointer
        for line in self._crosshair:
            line.setVisible(pointer is not None)
            line.setPos(pointer or QPointF())
        self.pointed.emit()

    def _update_image(self) -> None:
        if self._extent.isEmpty():
            return
        height_px = max(self.box.height() * self.devicePixelRatioF(), 1)
        rows, group_size = self.levels.T, int(np.ceil(self.box.viewRect().height() / height_px))
        extent = QRectF(self._extent)
        if group_size > 1 and self._spikes:
            rows = pool_rows(rows, group_size)
            extent.setHeight(len(rows) * group_size)
        self.image.setImage(np.ascontiguousarray(rows), autoLevels=False)
        self.image.setRect(extent)


def pool_rows(rows: Bytes, group_size: int) -> Array:
    """Average each `group_size` rows, but keep an isolated spike visible."""
    row_groups = np.zeros((-(-len(rows) // group_size), group_size, rows.shape[1]), np.uint8)
    row_groups.reshape(-1, rows.shape[1])[: len(rows)] = rows
    means = (row_groups.sum(axis=1, dtype=np.uint32) // group_size).astype(np.uint8)
    return np.asarray(np.maximum(means, row_groups.max(axis=1).clip(max=_ISOLATED_SPIKE_LEVEL)))
