"""The base class of each task's view."""

from typing import Any

from PySide6.QtWidgets import QLayout, QWidget

from rclab_gui.views.inspector import Inspector
from rclab_gui.views.plots import Raster
from rclab_gui.widgets import create_button, create_column, set_stretch_factors
from rclab_hw.live import State, Worker

GAP = 8


class View(QWidget):
    """Shows the frames of one task."""

    frame_type: type
    raster: Raster
    inspector: Inspector

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self.worker = worker
        self.frame: Any = None
        self.placeholder_text = ""
        """The text that replaces the prediction while there is none."""
        restart_stream = worker.create_callback(worker.bench.streamer.restart_stream)
        self.reset_button = create_button(
            "Reset", restart_stream, "link", "Reset the running score"
        )

    def set_contents(self, top: QWidget, cards: QLayout, top_stretch: int) -> None:
        """Lay out `top` above `cards` in the ratio `top_stretch`:5. The inspector hides `cards`."""
        card_container = QWidget()
        card_container.setLayout(cards)
        self.inspector.toggled.connect(card_container.setHidden)
        layout = create_column(top, card_container, self.inspector, spacing=GAP)
        self.setLayout(set_stretch_factors(layout, top_stretch, 5, 7))

    def toggle_inspector(self) -> None:
        self.inspector.inspect_node(0 if self.inspector.node is None else None)

    def show_frame(self, frame: Any) -> None:
        self.frame = frame
        self.show_prediction(frame)

    def show_state(self, state: State) -> None:
        if state.training or state.is_auto_recording:
            self.placeholder_text = "training…"
        elif state.get_readout(state.displayed_design):
            self.placeholder_text = "the readout is for other data"
        else:
            self.placeholder_text = "no readout"
        if self.frame:
            self.show_prediction(self.frame)

    def show_prediction(self, frame: Any) -> None:
        """Show the prediction and the running score of `frame`."""
        raise NotImplementedError
