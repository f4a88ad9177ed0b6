"""Finding and running a toolchain's programs, and reading their output files."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rclab_hw.errors import ToolError
from rclab_hw.support.files import translate_write_errors


def find_program(name: str, *extra_directories: str) -> str | None:
    """Return the path of `name` on PATH or in `extra_directories`, or None."""
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *extra_directories]))
    return str(Path(path).absolute()) if path else None


def run_program(
    command: list[str],
    directory: Path,
    log_name: str,
    on_line: Callable[[str], None] = lambda line: None,
) -> None:
    """Run `command` in `directory`, log its output there, and pass each line to `on_line`."""
    first_error = last_line = ""
    log_path = directory / log_name
    with subprocess.Popen(
        command,
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        try:
            with (
                translate_write_errors(log_path),
                log_path.open("w", encoding="utf-8", buffering=1) as log,
            ):
                for line in process.stdout or ():
                    log.write(line)
                    last_line = line.strip() or last_line
                    if not first_error and re.search(r"^\s*Error\b|\bERROR:", line):
                        first_error = last_line
                    on_line(line)
        except BaseException:
            process.terminate()
            raise
    if process.returncode:
        reason = (first_error or last_line or f"exit status {process.returncode}")[:200]
        raise ToolError(f"{Path(command[0]).stem} failed: {reason}\nSee {log_path}.")


def read_tool_output(path: Path, terminator: bytes = b"") -> bytes:
    """Read a program's output file, or raise ToolError if it is missing, empty or truncated.

    Some programs ignore a failed write and exit with status 0. A complete file ends with
    `terminator`, apart from trailing whitespace.
    """
    try:
        contents = path.read_bytes()
    except OSError as error:
        raise create_output_error(path, f"cannot be read ({error.strerror})") from error
    if not contents or not contents.rstrip().endswith(terminator):
        raise create_output_error(path, f"is truncated at {len(contents):,} bytes")
    return contents


def read_tool_json(path: Path) -> dict[str, Any]:
    """Parse a program's JSON output file, or raise ToolError if it is missing or truncated."""
    contents = read_tool_output(path)
    try:
        return dict(json.loads(contents))
    except ValueError as error:
        raise create_output_error(path, f"is truncated at {len(contents):,} bytes") from error


def create_output_error(path: Path, problem: str) -> ToolError:
    return ToolError(f"The tool output {path} {problem}. Check the free disk space, and try again.")
