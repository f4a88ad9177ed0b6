"""The node inspector: the waveforms of a node and its sources, and two measurement cursors."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent

from rclab_gui import theme
from rclab_gui.views.plots import Plot, Raster
from rclab_gui.widgets import (
    Card,
    create_button,
    create_column,
    create_label,
    create_legend_entry,
    create_row,
)
from rclab_hw.arrays import Array, Floats
from rclab_hw.live import inspection
from rclab_hw.live.display import Provenance

_LANE_HEIGHT = 0.7


class Waveforms(Plot):
    """One lane for each selected node. A click snaps the nearer cursor to an edge."""

    moved = Signal()

    def __init__(self, raster: Raster, x_title: str) -> None:
        super().__init__(x_title, "node")
        self.setToolTip("Click or drag to move the nearer cursor to an edge. The wheel zooms.")
        self.setCursor(Qt.CursorShape.SplitHCursor)
        self._raster, self._dragged_cursor = raster, 0
        self.nodes: list[int] = []
        self.times = [0.0, 0.0]
        self._node_curve, self._source_curve = self.add_curve("blue"), self.add_curve("orange")
        self._lines = [
            [pg.InfiniteLine(label=name, labelOpts={"position": 0.93}) for name in "AB"],
            [pg.InfiniteLine(), pg.InfiniteLine()],
        ]
        for plot, lines in zip((self, raster), self._lines, strict=True):
            for line in lines:
                plot.addItem(line)
        self.box.setMouseEnabled(True, False)
        self.box.setXLink(raster.box)
        self.show_nodes([])

    def show_nodes(self, nodes: list[int]) -> None:
        """Show `nodes` from top to bottom. An empty list hides the cursors."""
        if not self.nodes:
            min_time, max_time = self._raster.box.viewRange()[0]
            self.times = [min_time + fraction * (max_time - min_time) for fraction in (0.25, 0.75)]
            self.times = [
                float(self._find_nearest(self._raster.get_column_bounds(), time))
                for time in self.times
            ]
        self.nodes = nodes
        ticks = [(_LANE_HEIGHT / 2 - lane, str(node)) for lane, node in enumerate(nodes)]
        self.getAxis("left").setTicks([ticks])
        self.box.setYRange(0.8 - len(nodes), 1.2, padding=0)
        self._update_cursors()

    def redraw_waveforms(self) -> None:
        bounds, lanes = self._raster.get_column_bounds(), self._raster.levels[:, self.nodes].T
        self.box.setLimits(xMin=bounds[0], xMax=bounds[-1])
        paths = [_compute_step_path(bounds, levels, -lane) for lane, levels in enumerate(lanes)]
        self._node_curve.setData(*paths[0], connect="finite")
        self._source_curve.setData(*np.hstack(paths[1:]), connect="finite")

    def get_edge_times(self, node: int) -> Floats:
        return np.asarray(
            self._raster.get_column_bounds()[inspection.find_edges(self._raster.levels[:, node])]
        )

    def snap_cursor(self, cursor: int, time: float, lane: int) -> None:
        """Move `cursor` to the edge in `lane` that is nearest to `time`, or else to a sample."""
        edges = self.get_edge_times(self.nodes[lane])
        self.times[cursor] = self._find_nearest(
            edges if len(edges) else self._raster.get_column_bounds(), time
        )
        self._update_cursors()
        self.moved.emit()

    def apply_theme(self) -> None:
        super().apply_theme()
        for line in (*self._lines[0], *self._lines[1]):
            line.setPen(theme.get_current_theme().text, style=Qt.PenStyle.DashLine)
        for line in self._lines[0]:
            line.label.setColor(theme.get_current_theme().text)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        click_time, (min_time, max_time) = self.map_to_data(event).x(), self.box.viewRange()[0]
        # A cursor outside the visible range has priority, or it could never be selected.
        sort_keys = [(min_time <= time <= max_time, abs(click_time - time)) for time in self.times]
        self._dragged_cursor = sort_keys.index(min(sort_keys))
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            position = self.map_to_data(event)
            lane = min(max(round(_LANE_HEIGHT / 2 - position.y()), 0), len(self.nodes) - 1)
            self.snap_cursor(self._dragged_cursor, position.x(), lane)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def _update_cursors(self) -> None:
        for lines in self._lines:
            for line, time in zip(lines, self.times, strict=True):
                line.setVisible(bool(self.nodes))
                line.setPos(time)

    @staticmethod
    def _find_nearest(candidates: Floats, time: float) -> float:
        return float(candidates[np.abs(candidates - time).argmin()])


class Inspector(Card):
    """Shows the node that was clicked in the raster."""

    toggled = Signal(bool)

    def __init__(self, raster: Raster, x_title: str, unit: str) -> None:
        waveforms, details = Waveforms(raster, x_title), create_label(role="muted", wrap=True)
        legend = create_row(
            create_legend_entry("— this node", "blue"),
            create_legend_entry("— its sources", "orange"),
            create_legend_entry("— its successors", "green"),
            None,
            spacing=12,
        )
        close_button = create_button(
            "Close", lambda: self.inspect_node(None), "link", "Stop measuring (Ctrl+M)"
        )
        super().__init__("", create_column(waveforms, legend, details, spacing=0), close_button)
        self.waveforms, self.details = waveforms, details
        self._raster, self._unit = raster, unit
        self.node: int | None = None
        self._provenance: Provenance | None = None
        self._marks = [raster.add_curve(colour, 1) for colour in ("text", "orange", "green")]
        raster.clicked.connect(self.inspect_node)
        waveforms.moved.connect(self._show_measurement)
        self.hide()

    def inspect_node(self, node: int | None) -> None:
        """Show `node`, or close the inspector if it is None."""
        self.node, provenance = node, self._provenance
        groups: tuple[tuple[int, ...], ...] = ((), (), ())
        if node is not None and provenance:
            description = inspection.describe_node(provenance, node)
            groups = ((node,), description.sources, description.followers)
            self.title.setText(f"Node {node}")
            self.details.setText(description.text)
        time_range = self._raster.get_column_bounds()[[0, -1]]
        for marker, nodes in zip(self._marks, groups, strict=True):
            marker.setData(np.tile(time_range, len(nodes)), np.repeat(nodes, 2), connect="pairs")
        self.waveforms.show_nodes([*groups[0], *groups[1]])
        self.setVisible(node is not None)
        self.toggled.emit(node is not None)
        self._update_inspector()

    def update_waveforms(self, provenance: Provenance | None) -> None:
        """Update the waveforms. Call this whenever the raster has new levels."""
        previous_provenance, self._provenance = self._provenance, provenance
        if self.node is not None and provenance and provenance != previous_provenance:
            self.inspect_node(min(self.node, provenance.design.identity.nodes - 1))
        else:
            self._update_inspector()

    def _update_inspector(self) -> None:
        if self.waveforms.nodes:
            self.waveforms.redraw_waveforms()
            self._show_measurement()

    def _show_measurement(self) -> None:
        (time_a, time_b), unit = self.waveforms.times, self._unit
        text = f"Δt = {abs(time_b - time_a):g} {unit}"
        edges = self.waveforms.get_edge_times(self.waveforms.nodes[0])
        edge_count = abs(int(edges.searchsorted(time_b)) - int(edges.searchsorted(time_a)))
        if time_a in edges and time_b in edges and edge_count > 1:
            text += f" = {edge_count} edges × {abs(time_b - time_a) / edge_count:.2f} {unit}"
        self.caption.set_text(text, "text")


def _compute_step_path(bounds: Floats, levels: Array, offset: float) -> Floats:
    """Return the (x, y) vertices of a step waveform, followed by a NaN separator."""
    starts = np.flatnonzero(np.diff(levels, prepend=-1))
    x = np.stack([bounds[starts], np.append(bounds[starts[1:]], bounds[-1])], axis=1).ravel()
    y = offset + levels[starts].repeat(2) * (_LANE_HEIGHT / 255)
    return np.array([np.append(x, x[-1]), np.append(y, np.nan)])
