"""The view for sequence classification."""

import numpy as np

from rclab_gui.views.classification import ClassView
from rclab_gui.views.inspector import Inspector
from rclab_gui.views.plots import Plot
from rclab_gui.views.states import StateRaster
from rclab_gui.views.view import GAP
from rclab_gui.widgets import Card, create_column, create_row, set_stretch_factors
from rclab_hw.live import Worker
from rclab_hw.live.sequences import SequenceFrame


class SequenceView(ClassView):
    frame_type = SequenceFrame

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker, "sequences")
        self.raster: StateRaster = StateRaster()
        self.inspector = Inspector(self.raster, "step", "steps")
        self.input_plot = Plot("step", "input")
        self.input = self.input_plot.add_curve("muted")
        self.input_plot.box.setXLink(self.raster.box)
        plots = set_stretch_factors(create_column(self.raster, self.input_plot, spacing=0), 5, 3)
        self.response = Card(
            "Nodes", create_column(plots, create_row(*self.raster.legend, None), spacing=0)
        )
        self.set_contents(
            self.response,
            set_stretch_factors(
                create_row(self.prediction_card, self.accuracy_card, spacing=GAP), 1, 1
            ),
            8,
        )

    def show_frame(self, frame: SequenceFrame) -> None:
        step_count, channel_count = frame.values.shape
        self.raster.show_states(frame.states, frame.are_bits, 0, step_count)
        self.inspector.update_waveforms(frame.provenance)
        self.input_plot.show_curves(np.arange(step_count), frame.values[:, 0])
        channel_note = f" · the first of {channel_count} channels" if channel_count > 1 else ""
        self.response.caption.set_text(f"sequence {frame.row:,}{channel_note}")
        super().show_frame(frame)
