"""The panel that selects the data and records the response to it."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QWidget

from rclab_gui import dialogs
from rclab_gui.panels.columns import ColumnSelector
from rclab_gui.panels.panel import Panel, ProgressBar, create_form
from rclab_gui.tool_windows.column_roles import ColumnRolesDialog
from rclab_gui.widgets import (
    LayoutItem,
    Text,
    create_button,
    create_combo_box,
    create_row,
    create_spin_box,
    show_value,
)
from rclab_hw.data.splits import SPLITS
from rclab_hw.live import Data, Recording, State, Worker
from rclab_hw.live.display import DISPLAYS, list_built_in_data, list_tasks, select_task

_FILE, _DIRECTORY = "File…", "Directory…"
_MAX_REPEATS = 1000


class RecordPanel(Panel):
    title = "Data and recording"

    def __init__(self, worker: Worker, get_url: Callable[[], str]) -> None:
        """`get_url` returns the text of the URL box."""
        super().__init__(worker)
        self._get_url = get_url
        self._list_key: object = None
        self._last_finished: Recording | None = None
        self.data = create_combo_box(tooltip="The data to stream and record")
        self.columns = ColumnSelector(worker)
        self.data.activated.connect(self._choose_data)
        self.task = create_combo_box(
            tooltip="Forecast the file as one series, or classify its sequences"
        )
        self.task.activated.connect(self._choose_task)
        self.split = create_combo_box(*SPLITS)
        self.split.setToolTip("The split to record. The stream uses the test split.")
        self.limit = create_spin_box(
            0,
            2**31 - 1,
            minimum_text="all",
            tooltip="The maximum number of examples or steps to record",
        )
        self.samples = create_spin_box(
            0, 65535, minimum_text="all", tooltip="Samples in each record"
        )
        self.repeats = create_spin_box(1, _MAX_REPEATS, tooltip="Records of each input in the file")
        self.file = QLineEdit()
        self.file.setToolTip("The run file to record to")
        self.browse = create_button("…", self._choose_file, tooltip="Select the run file")
        self.roles_dialog = ColumnRolesDialog(self, worker)
        self.roles_button = create_button(
            "Column roles…", self.roles_dialog.open, "link", "Override the inferred column roles"
        )
        rows: dict[str, LayoutItem] = {"Data": self.data, "Task": self.task, "Split": self.split}
        rows |= {"Examples": self.limit, "Samples": self.samples, "Repeats": self.repeats}
        self._form = create_form(rows | {"File": create_row(self.file, self.browse)})
        self._form.insertRow(2, self.columns)
        self._settings = QWidget()
        self._settings.setLayout(self._form)
        self.toggle_button = create_button(
            "Record", self.toggle_recording, tooltip="Record to the file (F8)"
        )
        self.bar, self.progress = ProgressBar(), Text()
        self.set_contents(
            self._settings,
            create_row(self.toggle_button, self.progress, self.roles_button),
            self.bar,
            None,
        )
        self._suggest_name(Path())
        state = self.bench.state
        if state.unfinished and state.unfinished.exists():
            self.file.setText(str(state.unfinished))
        if isinstance(state.data.origin, Path) and state.task == "series":
            worker.submit_call(self.bench.choose_data, state.data)

    def get_recording(self) -> Recording:
        """Return the recording options in the controls."""
        options = DISPLAYS[self.bench.state.task].options
        return Recording(
            Path(self.file.text().strip()).expanduser(),
            self.split.currentText() if "split" in options else None,
            self.limit.value() or None,
            (self.samples.value() or None) if "samples" in options else None,
            self.repeats.value() if "repeats" in options else 1,
        )

    def toggle_recording(self) -> None:
        if self.bench.state.recording:
            self.worker.stop_acquisition()
            return
        if not self.file.text().strip():
            self._suggest_name(Path())
        recording = self.get_recording()

        def start_recording(record: Callable[[], None]) -> None:
            with self.worker.group_calls():
                self.worker.submit_call(self.bench.connection.validate_device, self._get_url())
                self.worker.submit_call(record)

        if not recording.path.is_file():
            start_recording(partial(self.bench.record, recording))
            return
        dialogs.ask_question(
            self,
            f"{recording.path.name} exists.",
            "Resume records the missing rows, with the design and options stored in the file. "
            "Replace deletes its contents.",
            {
                "Resume": partial(start_recording, partial(self.bench.resume_run, recording.path)),
                "Replace": partial(
                    start_recording, partial(self.bench.record, recording, force=True)
                ),
            },
            cancel_text="Cancel",
        )

    def show_state(self, state: State) -> None:
        options = DISPLAYS[state.task].options
        if (list_key := (state.data, options)) != self._list_key:
            self._list_key = list_key
            self._list_data(state)
        for option in ("split", "samples", "repeats"):
            self._form.setRowVisible(getattr(self, option), option in options)
        preview = state.preview if state.preview and state.preview.data == state.data else None
        self._form.setRowVisible(self.columns, bool(preview))
        if preview:
            self.columns.show_preview(preview)
        if state.recording:
            self._show_recording(state.recording)
        self.setEnabled(not state.is_other_design_displayed)
        self._settings.setEnabled(not state.recording)
        is_file = isinstance(state.selected_data.origin, Path)
        self.roles_button.setVisible(is_file and not state.recording)
        self.toggle_button.setEnabled(bool(state.identity))
        self.toggle_button.setText("Stop" if state.recording else "Record")
        if state.finished and state.finished is not self._last_finished:
            self._last_finished = state.finished
            self._show_recording(state.finished)
            self._suggest_name(state.finished.path.parent)
        self.poll_status()

    def poll_status(self) -> None:
        progress = self.bench.recorder.progress if self.bench.state.recording else None
        self.bar.show_progress(progress)
        self.progress.set_text("{:,} of {:,}".format(*progress) if progress and progress[1] else "")

    def _list_data(self, state: State) -> None:
        tasks, origin = list_tasks(state.design), state.data.origin
        self.data.clear()
        for name in list_built_in_data(*tasks):
            self.data.addItem(name, Data(name))
        if isinstance(origin, Path):
            self.data.addItem(origin.name, state.data)
            self.data.setCurrentIndex(self.data.count() - 1)
        else:
            self.data.setCurrentText(origin)
        self.data.addItems([_FILE, _DIRECTORY])
        self.task.clear()
        self.task.addItems(tasks)
        self.task.setCurrentText(state.task)
        self._form.setRowVisible(self.task, len(tasks) > 1 and isinstance(origin, Path))

    def _show_recording(self, recording: Recording) -> None:
        """Show the options of `recording`, which for a resumed run come from its file."""
        self.file.setText(str(recording.path))
        self.split.setCurrentText(recording.split or SPLITS[0])
        for option in ("limit", "samples", "repeats"):
            show_value(getattr(self, option), getattr(recording, option) or 0)

    def _suggest_name(self, directory: Path) -> None:
        candidate_paths = (directory / f"run-{n:03}.h5" for n in count(1))
        self.file.setText(str(next(path for path in candidate_paths if not path.exists())))

    def _choose_file(self) -> None:
        name, set_file_text = self.file.text() or "run.h5", self.file.setText
        dialogs.choose_new_file(
            self, "Record to", name, lambda path: set_file_text(str(path)), confirm=False
        )

    def _choose_data(self) -> None:
        text, data = self.data.currentText(), self.data.currentData()
        if data:
            self.worker.submit_call(self.bench.choose_data, data)
        elif text == _DIRECTORY:
            dialogs.choose_directory(self, "Select a data directory", self._use_path)
        else:
            dialogs.choose_file(self, "Select a data file", "All files (*)", self._use_path)
        # Show the current data until the new selection has loaded.
        self._list_data(self.bench.state)

    def _choose_task(self) -> None:
        data = select_task(self.bench.state.data, self.task.currentText())
        self.worker.submit_call(self.bench.choose_data, data)
        self._list_data(self.bench.state)

    def _use_path(self, path: Path) -> None:
        self.worker.submit_call(self.bench.choose_data, Data(path))
