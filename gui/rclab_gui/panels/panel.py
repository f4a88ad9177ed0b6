"""The base class and the shared widgets of the panels."""

from PySide6.QtWidgets import QFormLayout, QProgressBar, QWidget

from rclab_gui.widgets import LayoutItem, create_column, create_label
from rclab_hw.live import State, Worker

_BAR_STEPS = 1000


class Panel(QWidget):
    """A group of controls that call the workbench and display its state."""

    title: str
    layout_key = ""
    """The dock's name in saved layouts, if it differs from `title`."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self.worker, self.bench = worker, worker.bench

    def show_state(self, state: State) -> None:
        """Update the controls. The window calls this whenever the state changes."""

    def poll_status(self) -> None:
        """Update time-varying values. The window calls this several times a second."""

    def set_contents(self, *items: LayoutItem) -> None:
        layout = create_column(*items)
        layout.setContentsMargins(10, 4, 10, 8)
        self.setLayout(layout)


def create_form(rows: dict[str, LayoutItem], spacing: int = 4) -> QFormLayout:
    """Create a form layout from `rows`, with the same minimum label width in every panel."""
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setVerticalSpacing(spacing)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for name, control in rows.items():
        row_label = create_label(name, "muted")
        row_label.setMinimumWidth(row_label.fontMetrics().horizontalAdvance("Channels"))
        layout.addRow(row_label, control)  # type: ignore[arg-type]
    return layout


class ProgressBar(QProgressBar):
    def __init__(self) -> None:
        super().__init__(textVisible=False)
        self.hide()

    def show_progress(self, progress: tuple[int, int] | None) -> None:
        """Show (done, total). A total of 0 is indeterminate, and None hides the bar."""
        self.setVisible(bool(progress))
        done_count, total_count = progress or (0, 1)
        self.setMaximum(_BAR_STEPS if total_count else 0)
        self.setValue(done_count * _BAR_STEPS // max(total_count, 1))
