"""The state and the notice queue that the components of a workbench share."""

from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

from rclab_hw.live.state import Level, Notice, State
from rclab_hw.support.wording import OptionFormatter, format_as_argument

_MAX_NOTICES, _MAX_RECENT_FILES = 20, 12


class StateStore:
    """Only the workbench's thread sets `state`. Any thread may read it or call `post_message`."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.notices: deque[Notice] = deque(maxlen=_MAX_NOTICES)
        self.option_formatter: OptionFormatter = format_as_argument
        """Formats option names in the error messages of background processes."""

    def update(self, **changes: Any) -> None:
        """Replace `state` with a copy in which the fields in `changes` are set."""
        self.state = replace(self.state, **changes)

    def post_message(self, level: Level, text: str) -> None:
        self.notices.append(Notice(level, text))

    def add_recent_file(self, file_type: str, path: Path) -> None:
        """Move `path` to the front of `state.recent`. `file_type` is run, design, model or data."""
        files = dict.fromkeys([(file_type, path.absolute()), *self.state.recent])
        self.update(recent=tuple(files)[:_MAX_RECENT_FILES])
