"""The GUI's names for the library's options, for use in error messages."""

from rclab_hw.support.wording import COMMAND, format_as_flag

_CONTROL_LABELS = {
    "resume": "Record, then Resume",
    "force": "Record, then Replace",
    "basic": "Device > Four commands only",
    "column": "the Column list",
    "target": "the Target list",
    "horizon": "the Horizon list",
    "inputs": "Channels",
    "task": "Task",
    "preset": "the preset Boolean: series",
    "limit": "Examples",
    "free_run": "Closed-loop steps",
    "ridge": "Ridge",
    "split": "Split",
    "repeats": "Repeats",
}
COLUMN_ROLE_LABELS = {
    "time_column": "Time column",
    "ignore": "Ignore",
    "label": "Label",
    "label_pattern": "Label pattern",
    "target_data": "Target data",
}
_JOB_LABELS = {
    "doctor --device": 'Jobs > Doctor, with "Use the board at the URL"',
    "calibrate": "Jobs > Oscillators",
}


def format_gui_option(name: str, value: object) -> str:
    """Return the control that sets the option `name`, or else its command-line flag."""
    if name == COMMAND:
        matching_jobs = (
            job for prefix, job in _JOB_LABELS.items() if str(value).startswith(prefix)
        )
        return next(matching_jobs, f"Jobs > {str(value).split()[0].title()}")
    if name in COLUMN_ROLE_LABELS:
        control = f"Column roles > {COLUMN_ROLE_LABELS[name]}"
        return control if value is None else f"'{value}' in {control}"
    if name in ("inputs", "task") and value:
        return f"{_CONTROL_LABELS[name]} set to {value}"
    return _CONTROL_LABELS.get(name) or f"the command line's {format_as_flag(name, value)}"


MOUSE_ACTIONS = {
    "click a node": "inspect the node",
    "click or drag a waveform": "move the nearer cursor to an edge",
    "wheel": "zoom a raster; over an axis, that axis alone",
    "drag": "pan a raster",
    "double click": "reset a raster's zoom",
    "right click the pad": "clear the drawing",
}
