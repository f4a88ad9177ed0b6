"""The `rclab` command. Commands import their dependencies lazily, so that --help is fast."""

import atexit
import gc
import sys
from io import TextIOWrapper

from rclab_hw.errors import RclabError
from rclab_hw.support.printable import escape_unprintable
from rclab_hw.support.wording import format_as_flag, use_option_formatter

_OBJECTS_BETWEEN_COLLECTIONS = 10_000


def main() -> None:
    from rclab_hw.cli.app import app

    # Most objects are created by imports and live until exit, so collections find little.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # The encoding of stdout may not cover every file or class name.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with use_option_formatter(format_as_flag):
            app(prog_name="rclab")
    except RclabError as error:
        sys.exit("\n".join(map(escape_unprintable, f"Error: {error}".split("\n"))))
    except PermissionError as error:  # Even Path.exists() can raise it.
        sys.exit(
            escape_unprintable(
                f"Error: {error}. Check the permissions of each directory in the path."
            )
        )
