"""Exporting the current view as CSV, or as an image of its plots without the controls."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QBuffer, QPoint
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QWidget

from rclab_gui import dialogs
from rclab_gui.views.central_widget import CentralWidget
from rclab_gui.views.input_image import DrawingPad
from rclab_gui.views.plots import Raster
from rclab_hw.live import Worker
from rclab_hw.support.files import create_atomically, validate_output_path

_PNG_SCALE = 2
# Without this style, SVG viewers interpolate the rasters and use a serif font.
_SVG_STYLE = b"<style>image{image-rendering:pixelated} text{font-family:sans-serif}</style>"
_CONTROLS = (QAbstractButton, QAbstractSpinBox, QComboBox, DrawingPad)


def export_view(central_widget: CentralWidget, worker: Worker, suffix: str) -> None:
    """Capture the view now, then ask for a path and save the capture in the format `suffix`."""
    frame, input_paths = central_widget.frame, worker.bench.state.data.paths
    if not frame:
        return
    render = {".png": _render_png, ".svg": _render_svg}.get(suffix)
    image_bytes = render(central_widget.export_area) if render else None

    def save_capture(path: Path) -> None:
        validate_output_path(path, True, *input_paths)
        if image_bytes is None:
            frame.save(path, force=True)
        else:
            with create_atomically(path, force=True) as temporary_path:
                temporary_path.write_bytes(image_bytes)
        worker.bench.store.post_message("info", f"Saved {path}.")

    dialogs.choose_new_file(
        central_widget,
        "Export",
        f"rclab{suffix}",
        lambda path: worker.run_inline(lambda: save_capture(path)),
    )


def _render_png(view: QWidget) -> bytes:
    image, buffer = QImage(view.size() * _PNG_SCALE, QImage.Format.Format_RGB32), QBuffer()
    image.setDevicePixelRatio(_PNG_SCALE)
    with _hide_controls(view):
        view.render(image)
    image.save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def _render_svg(view: QWidget) -> bytes:
    svg, buffer = QSvgGenerator(), QBuffer()
    svg.setOutputDevice(buffer)
    svg.setTitle("rclab")
    svg.setSize(view.size())
    svg.setViewBox(view.rect())
    svg.setResolution(view.logicalDpiX())
    with _hide_controls(view), QPainter(svg) as painter:
        view.render(painter, QPoint())
    return bytes(buffer.data().data()).replace(b"<defs>", b"<defs>" + _SVG_STYLE, 1)


@contextmanager
def _hide_controls(view: QWidget) -> Iterator[None]:
    for raster in view.findChildren(Raster):
        raster.hide_crosshair()
    children = view.findChildren(QWidget)
    controls = [child for child in children if isinstance(child, _CONTROLS) and child.isVisible()]
    for control in controls:
        control.hide()
    try:
        yield
    finally:
        for control in controls:
            control.show()
