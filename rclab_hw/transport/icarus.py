"""Running the gateware in Icarus Verilog, one time slice at a time."""

import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from rclab_hw.errors import DisconnectedError, ToolError
from rclab_hw.verilog import GATEWARE_DIR

_SOURCE_DIRECTORIES = ("rtl", "vendor/cyclone_iv", "boards/de2-115", "sim")


@dataclass(frozen=True)
class TimeSlice:
    """The status that gateware/sim/bench.v prints at the end of a time slice."""

    time_s: float
    idle: bool
    """The board is blocked until the host writes or reads."""
    free_bytes: int
    received: bytes


class Simulator:
    """One vvp process. `patches` are Verilog files that replace modules, or add top-level ones."""

    def __init__(
        self, headers: Mapping[str, str], overrides: Mapping[str, int], patches: Sequence[Path]
    ) -> None:
        if not (shutil.which("iverilog") and shutil.which("vvp")):
            raise ToolError("rtl:// requires Icarus Verilog. Install it (apt install iverilog).")
        self._build_directory = TemporaryDirectory(prefix="rclab-rtl-")
        try:
            program = _compile_gateware(
                Path(self._build_directory.name), headers, overrides, patches
            )
        except BaseException:
            self._build_directory.cleanup()
            raise
        self._process = subprocess.Popen(
            ["vvp", "-n", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # The driver handles Ctrl-C. vvp exits at end of input.
        )
        self.messages: list[str] = []
        """All other output of the simulation."""

    def read_slice(self) -> TimeSlice:
        """Block until the current time slice ends, and return its status."""
        assert self._process.stdout
        for line in self._process.stdout:
            if line.startswith(b"slice "):
                _, time_ps, idle, free_bytes, data = line.decode().split(" ")
                return TimeSlice(
                    int(time_ps) * 1e-12, idle == "1", int(free_bytes), bytes.fromhex(data)
                )
            self.messages.append(line.decode(errors="replace").strip())
        reason = self.messages[-1] if self.messages else "vvp was stopped"
        raise DisconnectedError(f"The RTL simulation ended: {reason}.")

    def resume(self, data: bytes | bytearray, free_bytes: int, press_key: bool) -> None:
        """Start the next slice: send `data` to the FT232H, and accept up to `free_bytes` back."""
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `read_slice` reports the cause.
            message = f"{press_key:d} {free_bytes} {len(data)} {data.hex(' ')}\n"
            self._process.stdin.write(message.encode())
            self._process.stdin.flush()

    def stop(self) -> None:
        """Kill the simulation. Any thread may call this."""
        self._process.kill()

    def close(self) -> None:
        """Release the process and its files."""
        self.stop()
        with suppress(BrokenPipeError), self._process:
            pass
        self._build_directory.cleanup()


def _compile_gateware(
    directory: Path,
    headers: Mapping[str, str],
    overrides: Mapping[str, int],
    patches: Sequence[Path],
) -> Path:
    for name, text in headers.items():
        (directory / name).write_text(text)
    lines = [f"defparam {path} = {value};\n" for path, value in overrides.items()]
    (directory / "overrides.vh").write_text("".join(lines))
    (directory / "options").write_text("+timescale+1ps/1ps\n")

    # A later file overrides an earlier one with the same name.
    sources = [
        file
        for subdirectory in _SOURCE_DIRECTORIES
        for file in (GATEWARE_DIR / subdirectory).glob("*.v*")
    ]
    top_modules = [
        "bench",
        *({patch.stem for patch in patches} - {source.stem for source in sources}),
    ]
    library = directory / "library"
    library.mkdir()
    for source in [*sources, *patches]:
        shutil.copyfile(source, library / source.name)

    command = ["iverilog", "-g2005", "-c", "options", "-I.", "-Ilibrary", "-ylibrary"]
    command += ["-o", "bench.vvp"]
    command += [argument for top in top_modules for argument in (f"-s{top}", f"library/{top}.v")]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if result.returncode or "warning" in result.stderr:
        raise ToolError(f"Icarus could not compile the gateware: {result.stderr[:2000].strip()}")
    return directory / "bench.vvp"
