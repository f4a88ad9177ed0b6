"""The Device panel: selecting a device, and showing its identity and link statistics."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox

from rclab_gui.panels.panel import Panel, create_form
from rclab_gui.widgets import Text, create_button, create_combo_box, create_row, set_role
from rclab_hw.live import State, Worker
from rclab_hw.transport import discovery

_SIMULATED = {"mock://": "A software model of the board", "rtl://": "The Verilog, in Icarus"}
_STATUS = {
    "": "Not connected",
    "mock": "Simulated (model)",
    "rtl": "Simulated (RTL)",
    "routed": "Simulated (routed)",
}


class DevicePanel(Panel):
    title = "Device"
    _scan_finished = Signal(list)

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self.basic = QAction("Four commands only", self, checkable=True)
        self._was_busy = False
        self._connected_url = ""
        self._scan_finished.connect(self._show_scan_result)
        self.url = create_combo_box(
            tooltip="The device URL. Select one, or type one and press Enter."
        )
        self.url.setEditable(True)
        self.url.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.url.setCompleter(None)  # type: ignore[arg-type]
        self._list_devices([])
        if editor := self.url.lineEdit():
            editor.returnPressed.connect(self.connect_device)
        self.toggle_button = create_button(
            "Connect",
            self._toggle_connection,
            "primary",
            "Connect to or disconnect from the device",
        )
        self.scan = create_button("Scan", self._start_scan, tooltip="Scan USB for boards")
        names = ("Status", "Loaded design", "Hash", "Link", "Rate", "Faults")
        self.details = {name: Text(colour="text") for name in names}
        self.details["Link"].setToolTip("The throughput from the board and to the board")
        self.details["Faults"].setToolTip("Link errors that the driver detected and recovered from")
        buttons = create_row(self.toggle_button, self.scan)
        self.url.editTextChanged.connect(self._update_connect_button)
        self.set_contents(self.url, buttons, create_form(dict(self.details), spacing=2), None)

    def connect_device(self) -> None:
        self.worker.submit_call(
            self.bench.connect, self.url.currentText(), basic=self.basic.isChecked()
        )

    def show_state(self, state: State) -> None:
        if state.url != self._connected_url:
            self._connected_url = state.url
            self.url.setEditText(state.url)
        self._update_connect_button()
        for control in (self.url, self.toggle_button, self.scan):
            control.setEnabled(not state.recording)
        self.details["Status"].set_text(_STATUS.get(state.source, "Board"))
        identity = state.identity
        load_mode = "loadable" if identity and identity.loadable else "fixed"
        self.details["Loaded design"].set_text(
            f"{identity.nodes:,} nodes, {load_mode}" if identity else "–"
        )
        self.details["Hash"].set_text(identity.design_hash.hex() if identity else "–")

    def poll_status(self) -> None:
        state, was_busy = self.bench.state, self._was_busy
        self._was_busy = self.worker.is_busy and not state.recording
        is_slow = was_busy and self._was_busy
        self.details["Status"].set_text(
            "Working…" if is_slow else _STATUS.get(state.source, "Board")
        )
        texts = ["–"] * 3
        if rates := self.bench.streamer.get_rates():
            read_rate = _format_byte_rate(rates.read_bytes_per_s)
            write_rate = _format_byte_rate(rates.written_bytes_per_s)
            throughput_text = f"↓ {read_rate}  ↑ {write_rate}"
            texts = [throughput_text, f"{rates.inputs_per_s:,.0f} rows/s", f"{rates.faults:,}"]
        for name, text in zip(("Link", "Rate", "Faults"), texts, strict=True):
            has_errors = name == "Faults" and rates and rates.faults
            self.details[name].set_text(text, "orange" if has_errors else "text")

    def _is_url_connected(self) -> bool:
        state = self.bench.state
        return bool(state.identity) and self.url.currentText().strip() == state.url

    def _update_connect_button(self) -> None:
        self.toggle_button.setText("Disconnect" if self._is_url_connected() else "Connect")
        set_role(self.toggle_button, "" if self._is_url_connected() else "primary")

    def _toggle_connection(self) -> None:
        if self._is_url_connected():
            self.worker.submit_call(self.bench.connection.close)
        else:
            self.connect_device()

    def _start_scan(self) -> None:
        self.worker.submit_call(lambda: self._scan_finished.emit(discovery.find_devices()))

    def _show_scan_result(self, devices: list[discovery.FoundDevice]) -> None:
        self._list_devices(devices)
        problems = [f"{device.url}: {device.problem}" for device in devices if device.problem]
        if devices and not self.bench.state.identity:
            self.url.setCurrentIndex(0)
        if not devices:
            self.bench.store.post_message(
                "warning", "No board was found. Check its USB cable, or try Jobs > Doctor."
            )
        elif problems:
            self.bench.store.post_message("warning", "\n".join(problems))
        else:
            self.bench.store.post_message(
                "info", f"Found {', '.join(device.description for device in devices)}."
            )

    def _list_devices(self, devices: list[discovery.FoundDevice]) -> None:
        current_url = self.url.currentText() or "mock://"
        self.url.clear()
        for url, tooltip in (
            {device.url: device.description for device in devices} | _SIMULATED
        ).items():
            self.url.addItem(url)
            self.url.setItemData(self.url.count() - 1, tooltip, Qt.ItemDataRole.ToolTipRole)
        self.url.setEditText(current_url)


def _format_byte_rate(bytes_per_s: float) -> str:
    if bytes_per_s < 1e5:
        return f"{bytes_per_s / 1e3:.1f} kB/s"
    return f"{bytes_per_s / 1e6:.1f} MB/s"
