"""The protocol log: the bytes on the link, and buttons for the four basic commands."""

from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QHideEvent, QShowEvent

from rclab_gui.panels.panel import Panel
from rclab_gui.widgets import Log, create_button, create_label, create_row
from rclab_hw.live import State, Worker
from rclab_hw.live.link_monitor import ProtocolLogBuffer

_COMMANDS = {
    "program": "08: store the next input on the board",
    "acquire": "01: run it through the reservoir",
    "send": "02: read the record, and show it",
    "reset": "10: return to idle",
}
_MAX_LINES = 1000


class ProtocolLogPanel(Panel):
    """Logging is slow, so it is enabled only while the panel is visible."""

    title = "Protocol log"
    layout_key = "Wire log"

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._log_buffer: ProtocolLogBuffer | None = None
        self.commands = {
            name: create_button(
                name.title(),
                partial(worker.submit_call, self.bench.streamer.send_command, name),
                tooltip=tooltip,
            )
            for name, tooltip in _COMMANDS.items()
        }
        self.log = Log(_MAX_LINES)
        self.log.setLineWrapMode(Log.LineWrapMode.NoWrap)
        legend = create_label(">  to the board     <  from it", "muted")
        clear_button = create_button("Clear", self.log.clear, "link", "Clear the log")
        self.set_contents(
            create_row(*self.commands.values(), None, legend, None, clear_button), self.log
        )

    def sizeHint(self) -> QSize:
        return QSize(500, 130)

    def show_state(self, state: State) -> None:
        for control in self.commands.values():
            control.setEnabled(bool(state.identity) and not state.recording)

    def poll_status(self) -> None:
        if self._log_buffer and (lines := self._log_buffer.pop_lines()):
            self.log.appendPlainText("\n".join(lines))

    def showEvent(self, event: QShowEvent) -> None:
        self._log_buffer = self._log_buffer or ProtocolLogBuffer()

    def hideEvent(self, event: QHideEvent) -> None:
        if self._log_buffer:
            self._log_buffer.close()
        self._log_buffer = None
