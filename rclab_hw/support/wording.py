"""Formatting option names in messages for the active interface: Python, CLI or GUI."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

OptionFormatter = Callable[[str, object], str]
"""Formats a Python parameter name, and a value or None, for display to the user."""
COMMAND = "rclab"
"""The pseudo-option whose value is a whole command, such as "doctor"."""


def format_as_argument(name: str, value: object) -> str:
    if name == COMMAND:
        return format_as_flag(name, value)
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


def format_as_flag(name: str, value: object) -> str:
    if name == COMMAND:
        return f"rclab {value}"
    flag = ("--no-" if value is False else "--") + name.replace("_", "-")
    is_flag_only = value is None or isinstance(value, bool)
    return flag if is_flag_only else f"{flag} {shlex.quote(str(value))}"


_FORMATTER: ContextVar[OptionFormatter] = ContextVar("option_formatter", default=format_as_argument)


def option(name: str, value: object = None) -> str:
    """Format the option `name`, with `value` unless it is None.

    >>> option("force", True)
    '`force=True`'
    >>> with use_option_formatter(format_as_flag):
    ...     option("force", True), option("train_fraction", 0.5)
    ('--force', '--train-fraction 0.5')
    """
    return _FORMATTER.get()(name, value)


def format_command(command_line: str) -> str:
    """Format a command, such as "flash", with its arguments. The GUI shows the matching job."""
    return option(COMMAND, command_line)


@contextmanager
def use_option_formatter(formatter: OptionFormatter) -> Iterator[None]:
    """Use `formatter` for option names in this thread's messages, during the block."""
    token = _FORMATTER.set(formatter)
    try:
        yield
    finally:
        _FORMATTER.reset(token)
