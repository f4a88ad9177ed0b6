"""The error text that the job database stores for a failed job, and the origin that groups it."""

import re
import traceback
from pathlib import Path

from rclab_hw.errors import RclabError
from rclab_hw.sweep.functions import is_user_file

_MAX_CHARACTER_COUNT = 4000
_ORIGIN_PREFIX = "\nOrigin: "
_USER_CODE_ORIGIN = re.compile(r".+?\.py, line \d+: [A-Za-z_]\w*(?=: )")
_NUMBER = re.compile(r"(?<!line )\b\d[\d.]*")


def format_error(exception: BaseException) -> str:
    """Return the message, the traceback of an unexpected exception, and the origin.

    The origin is the exception type and the innermost line of user code that led to it, or the
    line that raised it if no user code did.
    """
    raise_location = user_location = ""
    for frame, line_number in traceback.walk_tb(exception.__traceback__):
        # A pickled function's code object loses its file name, but its globals keep it.
        file = frame.f_globals.get("__file__") or ""
        raise_location = f"{Path(file or frame.f_code.co_filename).name}, line {line_number}: "
        if is_user_file(file):
            user_location = raise_location

    type_name = type(exception).__name__
    message = str(exception)[:_MAX_CHARACTER_COUNT]
    if not isinstance(exception, RclabError):
        stack = "".join(traceback.format_exception(exception))[-_MAX_CHARACTER_COUNT:]
        message = f"{type_name}: {message}\n{stack}"
    origin = (user_location or raise_location) + type_name
    return user_location + message + _ORIGIN_PREFIX + origin


def get_error_message(error: str) -> str:
    """Return the first line of a stored `error`."""
    return error.partition("\n")[0]


def get_error_origin(error: str) -> str:
    """Return the source line and exception type of a stored `error`.

    Errors of workers that died, and those stored by rclab 0.2.0 and earlier, have no origin line.
    Their origin is the start of the message, or else the message with its numbers masked.
    """
    _, prefix, origin = error.rpartition(_ORIGIN_PREFIX)
    if prefix:
        return origin
    message = get_error_message(error)
    if match := _USER_CODE_ORIGIN.match(message):
        return match[0]
    return _NUMBER.sub("#", message)
