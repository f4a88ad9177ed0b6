"""Building the `rclab` command lines that are equivalent to the workbench's actions."""

import hashlib
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rclab_hw.errors import UsageError
from rclab_hw.live.display import DISPLAYS
from rclab_hw.live.state import Recording, State
from rclab_hw.support.wording import format_as_flag
from rclab_hw.tasks import resolve_task_name
from rclab_hw.tasks.built_in import BUILT_IN


def build_acquire_command(state: State, recording: Recording, directory: Path) -> str:
    """Return the command line. The design and any built-in data are saved in `directory`."""
    design, data = state.design, state.data
    if not state.url:
        raise UsageError("The command needs a device URL. Connect to a board first.")
    digest = hashlib.sha256(design.to_json().encode()).hexdigest()[:8]
    design.save(design_path := directory / f"{design.kind}-{digest}.json", force=True)
    options: dict[str, object] = {"device": state.url, "basic": state.basic or None}
    if isinstance(data.origin, Path):
        options |= {"data": data.origin, **data.options}
    else:
        options |= {"data": DISPLAYS[state.task].save_data(data.origin, directory)}
        options |= BUILT_IN[data.origin].options
        options["task"] = None if state.task == resolve_task_name(design) else state.task
    options |= {"split": recording.split, "limit": recording.limit, "samples": recording.samples}
    options |= {"repeats": recording.repeats if recording.repeats > 1 else None}
    return _format_command("acquire", design_path, options | {"out": recording.path})


def build_train_command(run: Path, options: Mapping[str, Any]) -> str:
    return _format_command("train", run, {**options, "out": run.with_stem(f"{run.stem}-model")})


def _format_command(name: str, argument: Path, options: Mapping[str, Any]) -> str:
    arguments = [shlex.join(["rclab", name, str(argument.absolute())])]
    for option, value in options.items():
        if value is None:
            continue
        for item in value if isinstance(value, tuple) else [value]:
            arguments.append(
                format_as_flag(option, item.absolute() if isinstance(item, Path) else item)
            )
    return " ".join(arguments)
