"""Serializing the part of a workbench's state that persists between sessions."""

import json
from pathlib import Path
from typing import Any

from rclab_hw import reservoirs
from rclab_hw.errors import UsageError
from rclab_hw.live.designs import list_presets
from rclab_hw.live.display import DISPLAYS, list_built_in_data, list_tasks
from rclab_hw.live.state import ColumnRoles, Data, Preset, State
from rclab_hw.reservoirs import design_from_json

SETTINGS_FORMAT_VERSION = 1


def serialize_state(state: State) -> str:
    """Return the persistent fields of `state` as JSON."""
    origin, design = state.data.origin, state.edited_design
    fields: dict[str, Any] = {
        "format_version": SETTINGS_FORMAT_VERSION,
        "design": design.to_json(),
        "file" if isinstance(origin, Path) else "data": origin,
        **state.data.options,
        "preset": state.preset,
        "recent": state.recent,
        "repeats": state.repeats,
        "speed": state.rate_index,
        "unfinished": state.recording.path if state.recording else state.unfinished,
    }
    if state.previous_design:
        fields["shelved"] = state.previous_design[0].to_json(), state.previous_design[1]
    return json.dumps(fields, default=lambda path: str(path.absolute()))


def deserialize_state(text: str) -> State:
    """Parse the result of `serialize_state`. Invalid settings give the default state."""
    try:
        fields = json.loads(text)
        if fields["format_version"] == SETTINGS_FORMAT_VERSION:
            return _parse_state(fields)
    except (ValueError, LookupError, TypeError, UsageError):
        pass
    preset = list_presets()[0]
    design = reservoirs.design(*preset)
    return State(design, Data(list_built_in_data(*list_tasks(design))[0]), preset=preset)


def _parse_state(fields: dict[str, Any]) -> State:
    design = design_from_json(fields["design"], "The settings")
    built_in_names = list_built_in_data(*list_tasks(design))
    data = Data(built_in_names[0])
    if fields.get("data") in built_in_names:
        data = Data(fields["data"])
    elif "file" in fields and Path(fields["file"]).exists():
        selection = {
            name: _convert_list_to_tuple(fields.get(name))
            for name in ("column", "target", "horizon", "task")
        }
        roles = {name: fields[name] for name in ColumnRoles.model_fields if name in fields}
        data = Data(Path(fields["file"]), **selection, roles=ColumnRoles(**roles))
    previous_design = None
    if "shelved" in fields:
        text, preset = fields["shelved"]
        previous_design = design_from_json(text, "The settings"), _find_preset(preset)
    return State(
        design,
        data,
        preset=_find_preset(fields["preset"]),
        previous_design=previous_design,
        recent=tuple((file_type, Path(name)) for file_type, name in fields.get("recent", ())),
        unfinished=Path(fields["unfinished"]) if fields.get("unfinished") else None,
        repeats=max(1, int(fields["repeats"])),
        rate_index=int(fields["speed"]) % len(DISPLAYS[list_tasks(design)[0]].input_rates),
    )


def _find_preset(stored_preset: object) -> Preset | None:
    return next((preset for preset in list_presets() if [*preset] == stored_preset), None)


def _convert_list_to_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
