"""Overwrite protection: confirming an overwrite must not replace a file of another type."""

from pathlib import Path

from rclab_hw.errors import OutputError, RclabError
from rclab_hw.reservoirs import load_design
from rclab_hw.runs import open_run
from rclab_hw.workflows import load_model

_OPENERS = {"run": lambda path: open_run(path).close(), "model": load_model, "design": load_design}


def validate_overwrite(path: Path, file_type: str) -> None:
    """Raise OutputError if `path` exists and is not a `file_type`: run, model or design."""
    if not (path.is_file() and path.stat().st_size):
        return
    existing_type = next(
        (candidate for candidate in _OPENERS if _is_file_type(path, candidate)), None
    )
    is_corrupt_run = file_type == "run" and existing_type is None and path.suffix == ".h5"
    if existing_type != file_type and not is_corrupt_run:
        content = f"a {existing_type}" if existing_type else "other data"
        raise OutputError(
            f"Cannot overwrite {path.name}: it contains {content}, not a {file_type}. "
            "Choose another name."
        )


def _is_file_type(path: Path, file_type: str) -> bool:
    try:
        _OPENERS[file_type](path)
    except RclabError:
        return False
    return True
