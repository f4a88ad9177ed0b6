"""Question and file dialogs. They are non-blocking, so the stream keeps updating."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

PathCallback = Callable[[Path], object]


def choose_file(parent: QWidget, title: str, name_filter: str, on_selected: PathCallback) -> None:
    _create_file_dialog(
        parent, title, name_filter, on_selected, QFileDialog.FileMode.ExistingFile
    ).open()


def choose_directory(parent: QWidget, title: str, on_selected: PathCallback) -> None:
    _create_file_dialog(parent, title, "", on_selected, QFileDialog.FileMode.Directory).open()


def choose_new_file(
    parent: QWidget, title: str, name: str, on_selected: PathCallback, *, confirm: bool = True
) -> None:
    """Open a save dialog. With `confirm`, `on_selected` gets an existing path only if confirmed."""
    suffix = Path(name).suffix
    dialog = _create_file_dialog(
        parent, title, f"*{suffix}", on_selected, QFileDialog.FileMode.AnyFile
    )
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not confirm)
    dialog.setDefaultSuffix(suffix)
    dialog.selectFile(name)
    dialog.open()


def ask_question(
    parent: QWidget,
    question: str,
    detail: str,
    actions: Mapping[str, Callable[[], object]],
    cancel_text: str,
) -> None:
    """Open a dialog with a button for each of `actions`. Enter and Escape select `cancel_text`."""
    box = QMessageBox(QMessageBox.Icon.Question, "rclab", f"{question}\n\n{detail}", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setDefaultButton(box.addButton(cancel_text, QMessageBox.ButtonRole.RejectRole))
    for text, action in actions.items():
        action_button = box.addButton(text, QMessageBox.ButtonRole.AcceptRole)
        action_button.clicked.connect(lambda _=False, action=action: action())
    box.open()


def _create_file_dialog(
    parent: QWidget,
    title: str,
    name_filter: str,
    on_selected: PathCallback,
    mode: QFileDialog.FileMode,
) -> QFileDialog:
    dialog = QFileDialog(parent.window(), title, "", name_filter)
    dialog.setFileMode(mode)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: on_selected(Path(name)))
    return dialog
