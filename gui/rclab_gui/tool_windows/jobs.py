"""The Jobs window: the options, progress and log of each long-running job."""

from collections.abc import Callable
from pathlib import Path
from textwrap import fill
from time import strftime
from typing import Any

from pydantic.fields import FieldInfo
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QWidget,
)

from rclab_gui.panels.panel import ProgressBar
from rclab_gui.tool_windows.base import ToolWindow
from rclab_gui.widgets import (
    Log,
    Text,
    create_button,
    create_column,
    create_combo_box,
    create_label,
    create_row,
    create_spin_box,
    set_stretch_factors,
)
from rclab_hw.live import Notice, Worker
from rclab_hw.live.jobs import FIELDS, JOBS
from rclab_hw.live.jobs.base import Choices
from rclab_hw.live.state import JobResult
from rclab_hw.support.background import BackgroundJob
from rclab_hw.support.reports import format_report_lines

_MAX_INTEGER = 10**6
_OPTION_ORDER = sorted(FIELDS, key=lambda name: FIELDS[name].annotation is bool)  # Flags last.
_SUBJECT_WIDTH, _LINE_WIDTH = 23, 88  # A SHA-256 fits beside its subject.


def _get_choices(field: FieldInfo) -> Choices | None:
    return next((item for item in field.metadata if isinstance(item, Choices)), None)


def _create_control(field: FieldInfo) -> tuple[QWidget, Callable[[], Any]]:
    """Return a control for a job option, and a function that reads its value."""
    if _get_choices(field):
        combo_box = create_combo_box(field.default)  # The worker thread loads the other values.
        return combo_box, combo_box.currentText
    if field.annotation is bool:
        check_box = QCheckBox(field.title or "")
        return check_box, check_box.isChecked
    if field.annotation is int:
        spin_box = create_spin_box(1, _MAX_INTEGER)
        spin_box.setValue(field.default)
        return spin_box, spin_box.value
    default_path = str(field.default)
    editor = QLineEdit(default_path, placeholderText=default_path)
    return editor, lambda: Path(editor.text().strip() or default_path).expanduser()


class JobWindow(ToolWindow):
    _choices_found = Signal(str, list)

    def __init__(self, parent: QWidget, worker: Worker, get_url: Callable[[], str]) -> None:
        """`get_url` returns the text of the URL box."""
        super().__init__(parent, "Jobs", QSize(800, 560))
        self._worker, self._bench, self._get_url = worker, worker.bench, get_url
        self.controls: dict[str, QWidget] = {}
        self._readers: dict[str, Callable[[], Any]] = {}
        self._design_defaults: dict[str, str] = {}
        self._process: BackgroundJob | None = None
        self._logged_stage_count, self._has_ended = 0, True
        self.result: JobResult | None = None

        self.list = QListWidget()
        self.list.setToolTip("The jobs, in the order in which a new board needs them")
        self.list.addItems(list(JOBS))
        self.list.setFixedWidth(self.fontMetrics().horizontalAdvance("Export Verilog") + 24)
        self.list.currentTextChanged.connect(self._show_job)
        self._hint, self._form = create_label(role="heading", wrap=True), QFormLayout()
        self.start = create_button("Start", self._start_job, "primary", "Run this job")
        self.cancel = create_button(
            "Cancel", self._bench.job_runner.cancel_job, tooltip="Stop the job and its tools"
        )
        self.apply_button = create_button(
            "", self._apply_result, "primary", "Apply the result in the main window"
        )
        self.stage, self.bar, self.log = Text(), ProgressBar(), Log()
        buttons = create_row(self.start, self.cancel, self.stage, self.apply_button)
        settings = create_column(self._hint, self._form, buttons, self.bar, self.log)
        self.set_contents(set_stretch_factors(create_row(self.list, settings, spacing=10), 0, 1))
        self.figure, self.figure_label = ToolWindow(self, "Figure", QSize(100, 100)), QLabel()
        self.figure.set_contents(self.figure_label)
        self.apply_button.hide()
        self._choices_found.connect(self._add_choices)

    def open_job(self, name: str) -> None:
        self.list.setCurrentRow(list(JOBS).index(name))
        self.open()
        self.start.setFocus()

    def poll_status(self) -> None:
        state = self._bench.state
        self.start.setEnabled(not (state.has_job_running or state.recording))
        self.cancel.setEnabled(state.has_job_running)
        self.apply_button.setEnabled(not state.recording)
        self._apply_design_defaults()
        if not state.job:
            return
        name, job = state.job
        if job is not self._process:
            self._process, self._logged_stage_count, self._has_ended = job, 0, False
            self.result = None
            self.log.verticalScrollBar().setValue(self.log.verticalScrollBar().maximum())
            self._log_line(f"{name} started.")
        is_done = job.result.done()
        for stage in job.stages[self._logged_stage_count :]:
            self._logged_stage_count += 1
            self._log_line(stage)
        stage, done_count, total_count = job.progress
        self.stage.set_text("" if is_done else f"{name}: {stage}")
        self.bar.show_progress(None if is_done else (done_count, total_count))
        if is_done and not self._has_ended:
            self._has_ended = True
            notice = self._finish_job(name, job)
            self._log_line(f"{notice.text}\n")
            self._bench.store.notices.append(notice)
        can_apply = bool(self.result and (self.result.url or self.result.design))
        self.apply_button.setVisible(can_apply and self.list.currentRow() == list(JOBS).index(name))

    def _show_job(self, name: str) -> None:
        job = JOBS[name]
        self._hint.setText(job.description)
        for option in job.model_fields:
            if option not in self.controls:
                self._add_control(option)
        for option, control in self.controls.items():
            self._form.setRowVisible(control, option in job.model_fields)
        self._apply_design_defaults()
        self._reset_force_option()

    def _add_control(self, option: str) -> None:
        field = FIELDS[option]
        self.controls[option], self._readers[option] = _create_control(field)
        self.controls[option].setToolTip(field.description or "")
        row_index = [name for name in _OPTION_ORDER if name in self.controls].index(option)
        title = "" if field.annotation is bool else field.title or ""
        self._form.insertRow(row_index, create_label(title, "muted"), self.controls[option])
        if choices := _get_choices(field):
            self._worker.submit_call(
                lambda: self._choices_found.emit(option, list(choices.list_values()))
            )

    def _apply_design_defaults(self) -> None:
        """Select each default that has changed with the design. Otherwise keep the selection."""
        if not (item := self.list.currentItem()):
            return
        defaults = JOBS[item.text()].get_design_defaults(self._bench.state.panel_design)
        for option, value in defaults.items() - self._design_defaults.items():
            self._add_choices(option, [value]).setCurrentText(value)
        self._design_defaults |= defaults

    def _add_choices(self, option: str, values: list[str]) -> QComboBox:
        combo_box = self.controls[option]
        assert isinstance(combo_box, QComboBox)
        combo_box.addItems([value for value in values if combo_box.findText(value) < 0])
        return combo_box

    def _reset_force_option(self) -> None:
        """Clear the overwrite flag, so that it applies to one job only."""
        if isinstance(force_box := self.controls.get("force"), QCheckBox):
            force_box.setChecked(False)

    def _start_job(self) -> None:
        name = self.list.currentItem().text()
        values = {option: self._readers[option]() for option in JOBS[name].model_fields}
        self._worker.submit_call(self._bench.job_runner.start_job, name, self._get_url(), **values)
        self._reset_force_option()

    def _apply_result(self) -> None:
        if self.result:
            self._worker.submit_call(self._bench.apply_job_result, self.result)
            self.close()

    def _finish_job(self, name: str, job: BackgroundJob) -> Notice:
        if job.result.cancelled():
            return Notice("warning", f"{name} was cancelled.")
        if error := job.result.exception():
            return Notice("error", f"{name} failed: {error}")
        self.result = job.result.result()
        self._show_result(self.result)
        return Notice("info", f"{name} is done.")

    def _show_result(self, result: JobResult) -> None:
        for subject, text in (*result.lines, *format_report_lines(result.report)):
            line, indent = f"{subject:<{_SUBJECT_WIDTH}} {text}", " " * (_SUBJECT_WIDTH + 1)
            self.log.appendPlainText(fill(line, _LINE_WIDTH, subsequent_indent=indent))
        self.apply_button.setText("Connect to its model" if result.url else "Use this design")
        if result.figure_png:
            pixmap = QPixmap()
            pixmap.loadFromData(result.figure_png)
            figure_size = pixmap.size().boundedTo(self.screen().availableSize() * 0.85)
            smooth_mode = Qt.TransformationMode.SmoothTransformation
            self.figure_label.setPixmap(
                pixmap.scaled(figure_size, Qt.AspectRatioMode.KeepAspectRatio, smooth_mode)
            )
            self.figure.adjustSize()
            self.figure.open()

    def _log_line(self, text: str) -> None:
        self.log.appendPlainText(f"{strftime('%H:%M:%S')}  {text}")
