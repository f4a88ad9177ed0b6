"""The central widget: the source banner, a view, the schemas, the replay bar and notices."""

import html
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QSlider, QStackedLayout, QWidget

from rclab_gui import dialogs, theme
from rclab_gui.views.images import ImageView
from rclab_gui.views.sequences import SequenceView
from rclab_gui.views.series import SeriesView
from rclab_gui.views.view import GAP, View
from rclab_gui.widgets import (
    CENTRE,
    LEFT,
    RIGHT,
    Text,
    create_button,
    create_column,
    create_label,
    create_row,
    create_spin_box,
    require_focus_for_wheel,
    scale_font,
    set_role,
    show_value,
)
from rclab_hw.live import Notice, State, Worker, designs
from rclab_hw.live.display import Frame
from rclab_hw.live.settings import deserialize_state
from rclab_hw.reservoirs import KINDS
from rclab_hw.support.reports import format_schema

_SOURCES = {
    "mock": ("SIMULATED", "A software model. Not measured on hardware."),
    "routed": ("SIMULATED", "The routed delays of one build. Not measured on hardware."),
    "rtl": ("SIMULATED", "The Verilog in a simulator. Not measured on hardware."),
    "board": ("BOARD", "Measured on hardware."),
}
_INFO_TIMEOUT_MS = 6000
_MAX_INT = 2**31 - 1


class Banner(QWidget):
    """Shows the source of the displayed data. Every exported image includes it."""

    def __init__(self) -> None:
        super().__init__()
        self.source = self.detail = ""

    def show_source(self, source: str, detail: str) -> None:
        if (source, detail) != (self.source, self.detail):
            self.source, self.detail = source, detail
            self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(100, self.fontMetrics().height() + 8)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, is_hardware = theme.get_current_theme(), self.source == "board"
        source_label, explanation = _SOURCES.get(self.source, ("UNKNOWN SOURCE", ""))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours.line if is_hardware else theme.AMBER))
            painter.drawRoundedRect(self.rect(), 4, 4)
            painter.setPen(QColor(colours.text if is_hardware else "black"))
            text_rect = self.rect().adjusted(10, 0, -10, 0)
            text_width = painter.fontMetrics().horizontalAdvance(
                f"{source_label} {explanation} {self.detail}"
            )
            # If the width is insufficient, omit the explanation first.
            has_space = text_width + 60 < text_rect.width()
            for text, is_bold, alignment in (
                (source_label, True, LEFT),
                (explanation if has_space else "", False, LEFT),
                (self.detail, False, RIGHT),
            ):
                painter.setFont(scale_font(self.font(), 1, bold=is_bold))
                text = painter.fontMetrics().elidedText(
                    text, Qt.TextElideMode.ElideMiddle, text_rect.width()
                )
                painter.drawText(text_rect, alignment, text)
                text_rect.adjust(painter.fontMetrics().horizontalAdvance(text) + 14, 0, 0, 0)


class NoticeBar(QFrame):
    """Shows the latest notice. An info notice times out; others stay until dismissed."""

    def __init__(self) -> None:
        super().__init__()
        self.text = create_label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.dismiss = create_button(
            "Dismiss", self.hide, "link", "The message remains in Help > Log"
        )
        self._hide_timer = QTimer(self, singleShot=True, interval=_INFO_TIMEOUT_MS)
        self._hide_timer.timeout.connect(self.hide)
        layout = create_row(self.text, self.dismiss)
        layout.setContentsMargins(10, 7, 8, 7)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.hide()

    def show_notice(self, notice: Notice) -> None:
        self.text.setText(notice.text)
        set_role(self, "caution" if notice.level == "warning" else notice.level)
        self._hide_timer.stop()
        if notice.level == "info":
            self._hide_timer.start()
        self.show()


class ReplayBar(QWidget):
    """Selects the displayed input of the open run."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker
        self.slider = require_focus_for_wheel(QSlider(Qt.Orientation.Horizontal))
        self.position = create_spin_box(0, 0)
        self.setToolTip("The index of the displayed input in the run")
        self.position.setGroupSeparatorShown(True)
        self._last_index_label = create_label(role="muted")
        self.close_button = create_button(
            "Close run",
            worker.create_callback(worker.bench.streamer.close_replay),
            tooltip="Return to the device's stream",
        )
        for control in (self.slider, self.position):
            control.valueChanged.connect(
                lambda position: worker.submit_coalesced(
                    "replay", worker.bench.streamer.seek_replay, position
                )
            )
        self.setLayout(
            create_row(
                create_label("Replay"),
                self.slider,
                self.position,
                self._last_index_label,
                self.close_button,
            )
        )

    def show_state(self, state: State) -> None:
        self.setVisible(bool(state.replay))
        if state.replay:
            last_index = min(state.replay.rows - 1, _MAX_INT)
            self._last_index_label.setText(f"of {last_index:,}")
            for control in (self.slider, self.position):
                with QSignalBlocker(control):
                    control.setMaximum(last_index)
            self.slider.setPageStep(max(1, last_index // 20))

    def show_row(self, position: int) -> None:
        if self._worker.is_busy:  # The controls may hold a position that is still queued.
            return
        show_value(self.position, min(position, _MAX_INT))
        if not self.slider.isSliderDown():
            with QSignalBlocker(self.slider):
                self.slider.setValue(min(position, _MAX_INT))


class SchemaLine(QWidget):
    """The schemas of the data and of the model, as `rclab` reports print them."""

    def __init__(self) -> None:
        super().__init__()
        self.data_schema, self.model_schema = Text(), Text()
        self.setLayout(create_row(self.data_schema, self.model_schema, spacing=2 * GAP))
        self.setContentsMargins(GAP, 0, GAP, GAP // 2)

    def show_state(self, state: State) -> None:
        data_schema = state.replay.schema if state.replay else state.data_schema
        readout = state.get_readout(state.displayed_design)
        model_schema = readout.model.schema.to_dict() if readout else {}
        data_text = _show_schema(self.data_schema, "Data", data_schema)
        if format_schema(model_schema) == format_schema(data_schema):
            model_schema = {}
        model_text = _show_schema(self.model_schema, "Model", model_schema)
        self.setVisible(bool(data_text or model_text))


def _show_schema(widget: Text, subject: str, schema: Mapping[str, Any]) -> str:
    """Show `schema` in `widget` and return the text. A schema with no roles hides the widget."""
    description = format_schema(schema)
    text = "" if description == format_schema({}) else f"{subject} schema: {description}"
    widget.set_text(text)
    widget.setToolTip(f"<p>{html.escape(text)}</p>")  # Column names must not become markup.
    widget.setVisible(bool(text))
    return text


class StartPage(QWidget):
    """The start page, which is visible while there is no frame."""

    def __init__(self, worker: Worker, open_run: Callable[[], None]) -> None:
        super().__init__()
        bench = worker.bench
        title, self._hint = create_label("rclab"), create_label(role="muted")
        title.setFont(scale_font(self.font(), 3, bold=True))
        self._default_state = deserialize_state("")
        self.start = create_button(
            "Start a simulated board",
            lambda: worker.submit_call(lambda: bench.start_demo(bench.state.edited_design.kind)),
            "primary",
            "Stream through a model of the design in the Design panel, and train a readout",
        )
        self.start.setFont(scale_font(self.font(), 1.25, bold=True))
        self.start.setMinimumSize(280, 44)
        self.kind_buttons = {
            kind: create_button(
                f"Simulate: {backend.label}",
                partial(worker.submit_call, bench.start_demo, kind),
                "link",
                f"{backend.description} The current design is kept until you switch back.",
            )
            for kind, backend in KINDS.items()
        }
        self.open = create_button("Open a run…", open_run, "link", "Replay a recording (Ctrl+O)")
        tagline = create_label("A lab bench for reservoir computing on an FPGA")
        for text in (title, tagline, self._hint):
            text.setAlignment(CENTRE)
        link_button_row = create_row(None, *self.kind_buttons.values(), self.open, None, spacing=24)
        layout = create_column(
            None,
            title,
            tagline,
            create_row(None, self.start, None),
            self._hint,
            link_button_row,
            None,
        )
        layout.setSpacing(12)
        layout.insertSpacing(3, 20)
        self.setLayout(layout)

    def show_state(self, state: State) -> None:
        design = state.edited_design
        self.start.setVisible(not state.identity)
        for kind, kind_button in self.kind_buttons.items():
            kind_button.setVisible(not state.identity and kind != design.kind)
        if state.identity:
            self._hint.setText("Starting…" if state.running else "Connected. Press Run to stream.")
            return
        description = "It classifies handwritten digits, and needs no file and no network."
        if (design, state.data) != (self._default_state.design, self._default_state.data):
            description = f"It runs your design: {designs.format_title(design)}."
        self._hint.setText(f"{description}\nFor a real board, open its design and connect.")


class CentralWidget(QWidget):
    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker
        self.frame: Frame | None = None
        self.notice, self.banner, self.replay = NoticeBar(), Banner(), ReplayBar(worker)
        self.start_page = StartPage(worker, self.open_run)
        self.images, self.series = ImageView(worker), SeriesView(worker)
        self.sequences = SequenceView(worker)
        self._views: tuple[View, ...] = (self.images, self.series, self.sequences)
        self._view_stack, self._pages = QStackedLayout(), QStackedLayout()
        for view in self._views:
            self._view_stack.addWidget(view)

        self.export_area = QWidget()
        """The part of the widget that an exported image contains."""
        export_layout = create_column(self.banner, self._view_stack, spacing=GAP)
        export_layout.setContentsMargins(GAP, GAP, GAP, GAP)
        export_layout.setStretch(1, 1)
        self.export_area.setLayout(export_layout)
        self._pages.addWidget(self.start_page)
        self._pages.addWidget(self.export_area)
        self.replay.setContentsMargins(GAP, 0, GAP, GAP)
        self.schema_line = SchemaLine()
        layout = create_column(self._pages, self.schema_line, self.replay, self.notice, spacing=0)
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def show_state(self, state: State) -> None:
        self.start_page.show_state(state)
        self.schema_line.show_state(state)
        self.replay.show_state(state)
        for view in self._views:
            view.show_state(state)

    def open_run(self) -> None:
        on_selected = self._worker.create_callback(self._worker.bench.open_run)
        dialogs.choose_file(self, "Open a run", "Runs (*.h5);;All files (*)", on_selected)

    def toggle_inspector(self) -> None:
        for view in self._views:
            if view.isVisible():
                view.toggle_inspector()

    def show_frame(self, frame: Frame | None) -> None:
        if frame and self.replay.isVisible():
            self.replay.show_row(frame.row or 0)
        if frame is self.frame:
            return
        if type(frame) is not type(self.frame) and self.isAncestorOf(self.window().focusWidget()):
            self.setFocus()  # Otherwise the focus moves to a button of the next view.
        self.frame = frame
        self._pages.setCurrentWidget(self.export_area if frame else self.start_page)
        for view in self._views:
            if frame and isinstance(frame, view.frame_type):
                self._view_stack.setCurrentWidget(view)
                title = frame.provenance.title if frame.provenance else ""
                self.banner.show_source(frame.source, title)
                view.show_frame(frame)
