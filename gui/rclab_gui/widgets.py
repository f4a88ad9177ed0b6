"""Widgets and layout helpers that the panels and views share."""

from collections.abc import Callable
from typing import Protocol, TypeVar, runtime_checkable

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QDoubleSpinBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPlainTextEdit,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from rclab_gui import theme

Align = Qt.AlignmentFlag
LEFT, RIGHT = Align.AlignLeft | Align.AlignVCenter, Align.AlignRight | Align.AlignVCenter
CENTRE = Align.AlignCenter
LayoutItem = QWidget | QLayout | None
"""An item of a box layout. None is a stretchable spacer."""
Control = TypeVar("Control", bound=QWidget)


@runtime_checkable
class ActionDispatcher(Protocol):
    """The top-level window, through which every button, shortcut and menu item acts."""

    def dispatch_action(self, action: Callable[[], object]) -> None: ...


def dispatch_action(control: QWidget, action: Callable[[], object]) -> None:
    """Pass `action` to the top-level ancestor of `control`."""
    while parent := control.parentWidget():
        control = parent
    assert isinstance(control, ActionDispatcher)
    control.dispatch_action(action)


class _WheelFilter(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Wheel or watched.property("focus"):
            return False
        event.ignore()  # The event propagates to the scroll area.
        return True


def require_focus_for_wheel(control: Control) -> Control:
    """Make `control` ignore the mouse wheel unless it has the focus, and return it."""
    control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    control.installEventFilter(_WheelFilter(control))
    return control


def show_value(box: QSpinBox | QDoubleSpinBox, value: float) -> None:
    """Set `box` to `value` without emitting a signal, unless the user is editing it."""
    committed_texts = box.textFromValue(box.value()), box.specialValueText()  # type: ignore[arg-type]
    if box.hasFocus() and box.text() not in filter(None, committed_texts):
        return
    with QSignalBlocker(box):
        box.setValue(value)  # type: ignore[arg-type]


def create_button(
    text: str, on_clicked: Callable[[], object], role: str = "", tooltip: str = ""
) -> QPushButton:
    push_button = QPushButton(text)
    push_button.setProperty("role", role)
    push_button.setToolTip(tooltip)
    push_button.setAutoDefault(True)  # Enter activates it while it has the focus.
    push_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    push_button.clicked.connect(lambda: dispatch_action(push_button, on_clicked))
    return push_button


def create_label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Create a plain-text label, which does not interpret markup."""
    text_label = QLabel(text)
    text_label.setTextFormat(Qt.TextFormat.PlainText)
    text_label.setProperty("role", role)
    text_label.setWordWrap(wrap)
    return text_label


def set_role(widget: QWidget, role: str) -> None:
    """Select the style sheet's rule for `role`."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.setStyleSheet(widget.styleSheet() + " ")  # Forces Qt to recompute the margins.


def create_combo_box(*items: str, tooltip: str = "") -> QComboBox:
    """Create a combo box whose width does not depend on its `items`."""
    combo_box = require_focus_for_wheel(QComboBox())
    combo_box.setToolTip(tooltip)
    combo_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo_box.setMinimumContentsLength(5)
    combo_box.addItems(items)
    return combo_box


def create_spin_box(
    minimum: int, maximum: int, *, minimum_text: str = "", tooltip: str = ""
) -> QSpinBox:
    spin_box = require_focus_for_wheel(QSpinBox())
    spin_box.setRange(minimum, maximum)
    spin_box.setSpecialValueText(minimum_text)
    spin_box.setKeyboardTracking(False)
    spin_box.setToolTip(tooltip)
    spin_box.setMinimumWidth(56)
    return spin_box


def create_row(*items: LayoutItem, spacing: int = 6) -> QBoxLayout:
    return _fill_layout(QHBoxLayout(), items, spacing)


def create_column(*items: LayoutItem, spacing: int = 6) -> QBoxLayout:
    return _fill_layout(QVBoxLayout(), items, spacing)


def set_stretch_factors(layout: QBoxLayout, *factors: int) -> QBoxLayout:
    """Set the stretch factor of each item of `layout`, and return it."""
    for index, factor in enumerate(factors):
        layout.setStretch(index, factor)
    return layout


def _fill_layout(layout: QBoxLayout, items: tuple[LayoutItem, ...], spacing: int) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QWidget):
            layout.addWidget(item)
        else:
            layout.addLayout(item)
    return layout


def scale_font(font: QFont, scale: float, *, bold: bool = False) -> QFont:
    scaled_font = QFont(font)
    scaled_font.setPointSizeF(font.pointSizeF() * scale)
    scaled_font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return scaled_font


class Text(QWidget):
    """A line of text that can change at every frame, because it never triggers a relayout."""

    def __init__(
        self, align: Align = LEFT, scale: float = 1, colour: str = "muted", fixed_text: str = ""
    ) -> None:
        """`fixed_text` is a constant text, which sets the widget's width."""
        super().__init__()
        self.text, self._colour, self._align = fixed_text, colour, align
        self.setFont(scale_font(self.font(), scale, bold=scale > 1))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        if fixed_text:
            self.setFixedWidth(self.fontMetrics().horizontalAdvance(fixed_text) + 2)

    def set_text(self, text: str, colour: str | None = None) -> None:
        """`colour` names a field of the theme."""
        if (text, colour or self._colour) != (self.text, self._colour):
            self.text, self._colour = text, colour or self._colour
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(20, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(QColor(getattr(theme.get_current_theme(), self._colour)))
            elided_text = self.fontMetrics().elidedText(
                self.text, Qt.TextElideMode.ElideRight, self.width()
            )
            painter.drawText(self.rect(), self._align, elided_text)


def create_legend_entry(text: str, colour: str) -> Text:
    """Create a legend entry. `colour` names a field of the theme."""
    return Text(colour=colour, fixed_text=text)


class Card(QFrame):
    """A framed box whose header has a title, a caption and optional controls."""

    def __init__(self, title: str, body: LayoutItem, *controls: QWidget) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.title, self.caption = create_label(title, "heading"), Text(RIGHT)
        layout = create_column(
            create_row(self.title, self.caption, *controls, spacing=10), body, spacing=4
        )
        layout.setContentsMargins(10, 7, 10, 8)
        layout.setStretch(1, 1)
        self.setLayout(layout)


class Log(QPlainTextEdit):
    """A read-only text view that keeps its last `max_line_count` lines."""

    def __init__(self, max_line_count: int = 5000) -> None:
        super().__init__(readOnly=True, maximumBlockCount=max_line_count)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPointSizeF(0.9 * self.font().pointSizeF())
        self.setFont(font)
        self.setMinimumHeight(50)
        self._scroll_maximum = 0
        self.verticalScrollBar().rangeChanged.connect(self._follow_last_line)

    def _follow_last_line(self, start: int, end: int) -> None:
        """Keep following new lines. Qt stops doing so after the log is hidden or resized."""
        bar, previous_end, self._scroll_maximum = (
            self.verticalScrollBar(),
            self._scroll_maximum,
            end,
        )
        if bar.value() >= previous_end:
            bar.setValue(end)
