"""The dialog that sets the column roles of a data file."""

from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QLineEdit, QWidget

from rclab_gui import dialogs
from rclab_gui.option_labels import COLUMN_ROLE_LABELS
from rclab_gui.panels.panel import create_form
from rclab_gui.tool_windows.base import ToolWindow
from rclab_gui.widgets import LayoutItem, create_button, create_label, create_row
from rclab_hw.live import Data, Worker
from rclab_hw.live.display import DISPLAYS, list_tasks
from rclab_hw.live.state import ColumnRoles

_SEPARATOR = ";"
_TOOLTIPS = {
    "time_column": "The column that contains each row's time. Separate a date and a time with ';'.",
    "ignore": "Columns to exclude, by name or number, separated by ';'",
    "label": "The column that contains each example's class, or 'none'",
    "label_pattern": "A regular expression that extracts the class from each file name",
    "target_data": "A second file that contains the targets of a series",
}


class ColumnRolesDialog(ToolWindow):
    """Applies to the file that was selected last, even if it failed to load."""

    def __init__(self, parent: QWidget, worker: Worker) -> None:
        super().__init__(parent, "Column roles", QSize(460, 0))
        self._worker = worker
        self._data: Data | None = None
        self.file_name = create_label(role="heading")
        self.apply_button = create_button("Apply", self._apply_roles, "primary", "Reload the file")
        self.editors = {name: QLineEdit() for name in COLUMN_ROLE_LABELS}
        self._rows: dict[str, LayoutItem] = dict(self.editors)
        for name, editor in self.editors.items():
            editor.setToolTip(_TOOLTIPS[name])
            editor.returnPressed.connect(self.apply_button.click)
        browse_button = create_button(
            "…", self._browse_target_data, tooltip="Select the file of targets"
        )
        self._rows["target_data"] = create_row(self.editors["target_data"], browse_button)
        self._form = create_form(
            {COLUMN_ROLE_LABELS[name]: self._rows[name] for name in self._rows}
        )
        cancel_button = create_button("Cancel", self.close, tooltip="Keep the current roles")
        hint = create_label(
            "An empty field is inferred. Separate several columns with ';'.", "muted"
        )
        self.set_contents(
            self.file_name, self._form, hint, create_row(None, cancel_button, self.apply_button)
        )

    def open(self) -> None:
        state = self._worker.bench.state
        self._data = data = state.selected_data
        self.file_name.setText(Path(data.origin).name)
        roles = data.roles
        self.editors["time_column"].setText(f"{_SEPARATOR} ".join(roles.time_column))
        self.editors["ignore"].setText(f"{_SEPARATOR} ".join(roles.ignore))
        self.editors["label"].setText(roles.label or "")
        self.editors["label_pattern"].setText(roles.label_pattern or "")
        self.editors["target_data"].setText(str(roles.target_data or ""))
        displays = [DISPLAYS[task] for task in list_tasks(state.design)]
        for row_index, name in enumerate(self._rows):
            is_supported = any(name in display.column_roles for display in displays)
            self._form.setRowVisible(row_index, is_supported)
        super().open()

    def _browse_target_data(self) -> None:
        editor = self.editors["target_data"]
        dialogs.choose_file(
            self, "Select the target data", "All files (*)", lambda path: editor.setText(str(path))
        )

    def _apply_roles(self) -> None:
        assert self._data
        texts = {name: editor.text().strip() for name, editor in self.editors.items()}
        roles = ColumnRoles(
            time_column=_split_column_names(texts["time_column"]),
            ignore=_split_column_names(texts["ignore"]),
            label=texts["label"] or None,
            label_pattern=texts["label_pattern"] or None,
            target_data=Path(texts["target_data"]).expanduser() if texts["target_data"] else None,
        )
        self._worker.submit_call(self._worker.bench.choose_data, self._data.replace_roles(roles))
        self.close()


def _split_column_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(_SEPARATOR) if name.strip())
