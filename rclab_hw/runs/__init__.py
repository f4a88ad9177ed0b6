"""Run files: a board's inputs, its recorded states, and the provenance needed to reproduce them."""

from rclab_hw.runs.column import RunColumn
from rclab_hw.runs.reader import Run, open_run

__all__ = ["Run", "RunColumn", "open_run"]
