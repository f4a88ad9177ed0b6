"""The progress callback of long-running jobs."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (stage, done, total). An exception raised from it cancels the job."""


def silent(stage: str, done: int, total: int) -> None:
    """Ignore a progress update."""
