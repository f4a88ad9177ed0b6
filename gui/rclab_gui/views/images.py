"""The view for image classification."""

import numpy as np
import pyqtgraph as pg

from rclab_gui import theme
from rclab_gui.views.classification import ClassView
from rclab_gui.views.input_image import DrawingPad, InputImage
from rclab_gui.views.inspector import Inspector
from rclab_gui.views.plots import Plot, Raster
from rclab_gui.views.view import GAP
from rclab_gui.widgets import (
    Card,
    Text,
    create_button,
    create_column,
    create_combo_box,
    create_legend_entry,
    create_row,
    set_stretch_factors,
)
from rclab_hw.live import State, Worker
from rclab_hw.live.images import ImageFrame, create_stroke_encoder
from rclab_hw.reservoirs.boolean.design import SAMPLE_PERIOD_NS


class ImageView(ClassView):
    frame_type = ImageFrame
    frame: ImageFrame | None

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker, "images")
        self.raster = Raster("", ("card", "blue"), spikes=True)
        self.raster.pointed.connect(self._show_cursor)
        self.inspector = Inspector(self.raster, "time (ns)", "ns")
        self.used = pg.LinearRegionItem(movable=False, pen=theme.AMBER, brush=f"{theme.AMBER}30")
        self.raster.addItem(self.used)
        self.distance_plot = Plot("time (ns)", "Hamming")
        self.distance_plot.setToolTip("The normalized Hamming distance between repeats")
        self.distance_plot.box.setYRange(-0.02, 0.55, padding=0)
        self.distance_plot.getAxis("left").setTicks([[(0, "0"), (0.5, "0.5")]])
        self.distance_plot.box.setXLink(self.raster.box)
        self.distance_plot.hint.setText("The Hamming distance needs at least two repeats.")
        self.distance = self.distance_plot.add_curve("orange")
        self.mode = create_combo_box(
            "One record", "Mean of repeats", tooltip="What the raster shows"
        )
        self.mode.setMinimumContentsLength(12)
        self.mode.currentIndexChanged.connect(self._redraw_frame)
        plots = set_stretch_factors(create_column(self.raster, self.distance_plot, spacing=0), 3, 1)
        self.distance_plot.setMinimumHeight(92)
        self.inspector.toggled.connect(self.distance_plot.setHidden)
        distance_legend = create_legend_entry("— Hamming distance", "orange")
        self.inspector.toggled.connect(distance_legend.setHidden)
        self.level_legend = create_legend_entry("■ mean of a node's bit", "blue")
        self.used_samples_legend = Text()
        legend = create_row(
            self.level_legend, distance_legend, self.used_samples_legend, spacing=12
        )
        self.response = Card("Nodes", create_column(plots, legend, spacing=0), self.mode)

        self.input_image, self.pad = InputImage(), DrawingPad()
        self.pad.drawn.connect(self._submit_drawing)
        self.clear_pad = create_button("Clear", self.pad.clear, "link", "Clear the drawing")
        image_row = create_row(self.input_image, self.pad, spacing=GAP)
        self.input = Card("Input", image_row, self.clear_pad)

        cards = set_stretch_factors(
            create_row(self.input, self.prediction_card, self.accuracy_card, spacing=GAP), 9, 7, 9
        )
        self.set_contents(self.response, cards, 8)

    def show_state(self, state: State) -> None:
        self.pad.setEnabled(bool(state.identity) and not (state.recording or state.replay))
        super().show_state(state)

    def _redraw_frame(self) -> None:
        if self.frame:
            self.show_frame(self.frame)

    def show_frame(self, frame: ImageFrame) -> None:
        if self.frame and self.frame.row is None and frame.row is not None:
            self.pad.clear()
        super().show_frame(frame)
        if self.mode.currentIndex():
            levels = (frame.one_counts * np.float32(255 / frame.repeats)).astype(np.uint8)
        else:
            levels = frame.bits * np.uint8(255)
        self.raster.show_levels(levels, 0, SAMPLE_PERIOD_NS)
        self.inspector.update_waveforms(frame.provenance)
        self.level_legend.set_text(
            "■ mean of a node's bit" if self.mode.currentIndex() else "■ node is 1"
        )
        self.used.setVisible(bool(used_sample_count := frame.used_samples))
        self.used.setRegion((0, used_sample_count * SAMPLE_PERIOD_NS))
        self.used_samples_legend.set_text(
            f"shaded: the readout's {used_sample_count} samples" if used_sample_count else ""
        )
        distance = frame.distance
        if distance is None:
            distance = np.zeros(0)
        self.distance.setData(SAMPLE_PERIOD_NS * (np.arange(len(distance)) + 0.5), distance)
        self.distance_plot.hint.setVisible(frame.repeats < 2)
        self.input_image.show_levels(frame.image)
        self.input.caption.set_text("drawn" if frame.row is None else f"image {frame.row:,}")
        self._show_cursor()

    def _show_cursor(self) -> None:
        if not (frame := self.frame):
            return
        sample_count, node_count = frame.bits.shape
        text = f"{node_count:,} nodes × {sample_count:,} samples"
        text += f" · {frame.repeats} repeats" if frame.repeats > 1 else ""
        if cell := self.raster.get_hovered_cell():
            start_ns = cell[0] * SAMPLE_PERIOD_NS
            text = f"{start_ns:g}–{start_ns + SAMPLE_PERIOD_NS:g} ns · node {cell[1]} is "
            text += f"{frame.bits[cell]} · mean {frame.one_counts[cell] / frame.repeats:.2f}"
        self.response.caption.set_text(text, "text" if cell else "muted")

    def _submit_drawing(self) -> None:
        self.worker.submit_coalesced(
            "pad",
            self.worker.bench.streamer.probe_device,
            create_stroke_encoder([*map(list, self.pad.strokes)]),
        )
