"""The light and dark themes. Data uses Okabe and Ito's colour-blind-safe palette."""

from dataclasses import asdict, dataclass

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QPainter, QPalette, QPixmap

CHOICES = ("System", "Light", "Dark")
AMBER, RED = "#E69F00", "#D55E00"


@dataclass(frozen=True)
class Theme:
    window: str
    card: str
    control: str
    line: str
    text: str
    muted: str
    faint: str
    blue: str
    orange: str
    on_blue: str
    green: str = "#009E73"

    def create_palette(self) -> QPalette:
        role, palette = QPalette.ColorRole, QPalette(QColor(self.control), QColor(self.window))
        colours = {
            self.text: (role.WindowText, role.Text, role.ButtonText, role.ToolTipText),
            self.card: (role.Base, role.ToolTipBase),
            self.window: (role.AlternateBase,),
            self.muted: (role.PlaceholderText,),
            self.blue: (role.Highlight, role.Accent, role.Link),
            self.on_blue: (role.HighlightedText,),
        }
        for colour, roles in colours.items():
            for colour_role in roles:
                palette.setColor(colour_role, QColor(colour))
        for colour_role in (*colours[self.text], *colours[self.blue]):
            palette.setColor(QPalette.ColorGroup.Disabled, colour_role, QColor(self.faint))
        return palette

    def create_style_sheet(self) -> str:
        return _STYLE_SHEET % (asdict(self) | {"red": RED, "amber": AMBER})


LIGHT = Theme(
    window="#EEF0F3", card="#FFFFFF", control="#FBFBFC", line="#D3D7DE", text="#1B2028",
    muted="#5C6573", faint="#A5ACB7", blue="#0072B2", orange=RED, on_blue="#FFFFFF",
)  # fmt: skip
DARK = Theme(
    window="#1D2127", card="#12151A", control="#272C34", line="#373E48", text="#E5E9EF",
    muted="#9AA4B2", faint="#5D6673", blue="#56B4E9", orange=AMBER, on_blue="#0B1820",
)  # fmt: skip

_STYLE_SHEET = """
QMainWindow::separator { background: %(line)s; width: 1px; height: 1px; }
QToolBar { border: 0; border-bottom: 1px solid %(line)s; padding: 3px 6px; spacing: 4px; }
QToolBar::separator { background: %(line)s; width: 1px; margin: 5px 6px; }
QToolBar QToolButton { padding: 4px 8px; border: 1px solid transparent; border-radius: 4px; }
QToolBar QToolButton:hover { background: %(control)s; border-color: %(line)s; }
QToolBar QToolButton:checked { background: %(card)s; border-color: %(blue)s; }
QLabel[role=heading] { font-weight: 600; }
QPushButton { background: %(control)s; border: 1px solid %(line)s; border-radius: 4px;
    padding: 4px 10px; }
QPushButton:hover, QPushButton:focus { border-color: %(blue)s; outline: 0; }
QPushButton:pressed { background: %(line)s; }
QPushButton[role=primary]:enabled { background: %(blue)s; border-color: %(blue)s;
    color: %(on_blue)s; font-weight: 600; }
QPushButton[role=primary]:focus { border-color: %(text)s; }
QPushButton[role=link] { background: none; border: 0; color: %(blue)s; padding: 0 2px; }
QPushButton[role=link]:hover, QPushButton[role=link]:focus { text-decoration: underline; }
QPushButton:disabled, QLabel[role=muted]:disabled { color: %(faint)s; }
QCheckBox::indicator:unchecked { border: 1px solid %(faint)s; border-radius: 2px;
    background: %(card)s; width: 12px; height: 12px; }
QProgressBar { background: %(line)s; border: 0; border-radius: 2px; max-height: 5px; }
QProgressBar::chunk { background: %(blue)s; border-radius: 2px; }
QLabel[role=muted] { color: %(muted)s; }
QLabel[role=warning] { border: solid %(amber)s; border-width: 0 0 0 3px; padding-left: 5px; }
QFrame[role=card] { background: %(card)s; border: 1px solid %(line)s; border-radius: 6px; }
QFrame[role=info], QFrame[role=caution], QFrame[role=error] { background: %(card)s;
    border: 1px solid %(blue)s; border-left-width: 5px; border-radius: 3px; margin: 0 8px 8px; }
QFrame[role=caution] { border-color: %(amber)s; }
QFrame[role=error] { border-color: %(red)s; }
"""


def get_theme(name: str) -> Theme:
    if name == "System":
        return DARK if QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark else LIGHT
    return DARK if name == "Dark" else LIGHT


def get_current_theme() -> Theme:
    """Return the theme that matches the application's palette."""
    return DARK if QGuiApplication.palette().window().color().lightness() < 128 else LIGHT


def mix_colours(start_colour: str, end_colour: str, fraction: float) -> QColor:
    """Interpolate linearly from `start_colour` (`fraction` 0) to `end_colour` (`fraction` 1)."""
    start, end = QColor(start_colour), QColor(end_colour)
    pairs = (start.redF(), end.redF()), (start.greenF(), end.greenF()), (start.blueF(), end.blueF())
    red, green, blue = (x + (y - x) * fraction for x, y in pairs)
    return QColor.fromRgbF(red, green, blue)


def create_icon(shape: str, colour: str) -> QIcon:
    """Draw the tool bar icon `shape`: run, stop, single or record."""
    icon = QIcon()
    for mode, mode_colour in (
        (QIcon.Mode.Normal, colour),
        (QIcon.Mode.Disabled, get_current_theme().faint),
    ):
        pixmap = QPixmap(64, 64)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(mode_colour))
            if shape == "record":
                painter.drawEllipse(QRectF(10, 10, 44, 44))
            elif shape == "stop":
                painter.drawRoundedRect(QRectF(12, 12, 40, 40), 4, 4)
            else:
                apex_x = 56 if shape == "run" else 44
                painter.drawPolygon([QPointF(12, 8), QPointF(apex_x, 32), QPointF(12, 56)])
                if shape == "single":
                    painter.drawRect(QRectF(46, 8, 9, 48))
        icon.addPixmap(pixmap, mode)
    return icon
