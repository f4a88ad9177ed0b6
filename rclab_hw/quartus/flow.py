"""The Quartus build flow: compile, validate the reports, and program the board."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from rclab_hw.boards.board import BuildSettings, Program, Report, Toolchain
from rclab_hw.boards.loader import LOADER, load_bitstream
from rclab_hw.boards.programs import find_program, run_program
from rclab_hw.errors import ToolError
from rclab_hw.quartus.reports import REVISION, get_output_path, read_reports
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.files import write_texts
from rclab_hw.support.progress import Progress
from rclab_hw.support.wording import format_command
from rclab_hw.verilog import BUILD_ID_FILE, GATEWARE_DIR, create_core_gateware

_COMPILE_ARGUMENTS = ["--flow", "compile", REVISION]
_COMPILE_COMMAND = f"quartus_sh {' '.join(_COMPILE_ARGUMENTS)}"
_STAGES = ("Analysis & Synthesis", "Fitter", "Assembler", "Timing Analyzer")
_HASHES_FILE = "SHA256SUMS"
_BITSTREAMS = (".sof", ".rbf")
_REPORTS = (".fit.summary", ".fit.rpt", ".sta.summary")
_IO_STANDARDS = {3.3: "3.3-V LVTTL", 2.5: "2.5 V", 1.8: "1.8 V", 1.5: "1.5 V"}


def find_tool(name: str) -> str | None:
    """Return the path of `name` on PATH or under QUARTUS_ROOTDIR, or None."""
    root = os.environ.get("QUARTUS_ROOTDIR")
    return find_program(name, *(f"{root}/{bin}" for bin in ("bin64", "bin") if root))


class Quartus(Toolchain):
    """Quartus Prime, for a board with a Cyclone IV E."""

    name = "quartus"
    output_files = (
        *(get_output_path(Path(), s).as_posix() for s in _BITSTREAMS + _REPORTS),
        _HASHES_FILE,
    )

    def list_programs(self) -> Iterator[Program]:
        requirement = "a build needs Quartus Prime Lite with Cyclone IV support"
        yield Program("compiler", find_tool("quartus_sh"), f"No quartus_sh on PATH; {requirement}.")
        yield Program(
            "programmer",
            find_tool("quartus_pgm") or find_tool(LOADER),
            f"No quartus_pgm or {LOADER} on PATH; flashing needs one of them.",
        )

    def generate_project_files(self, design: Design, settings: BuildSettings) -> Mapping[str, str]:
        board, template_directory = self.board, GATEWARE_DIR / "quartus"
        constraints = [file for directory in board.gateware for file in directory.glob("*.sdc")]
        constraints += [
            template_directory / f"{REVISION}.sdc",
            template_directory / f"link_{settings.link}.sdc",
        ]
        if create_core_gateware(design).get_links():
            constraints.append(template_directory / "network.sdc")
        project_templates = [
            template_directory / name
            for name in (f"{REVISION}.qpf", f"{REVISION}.qsf", "build_id.tcl")
        ]
        file_contents = {
            file.name: file.read_text("utf-8") for file in constraints + project_templates
        }

        assignments = [f"DEVICE {board.chip}", "SEARCH_PATH rtl", f"SEED {settings.seed}"]
        assignments += [
            f"VERILOG_FILE rtl/{v.name}" for v in board.list_sources(design) if v.suffix == ".v"
        ]
        assignments += [f"SDC_FILE {file.name}" for file in constraints]
        lines = [f"set_global_assignment -name {name}" for name in assignments]
        for port, pin in board.pins.items():
            io_standard = _IO_STANDARDS[pin.volts]
            lines.append(f"set_location_assignment PIN_{pin.ball} -to {port}")
            lines.append(f'set_instance_assignment -name IO_STANDARD "{io_standard}" -to {port}')
        file_contents[f"{REVISION}.qsf"] += "\n".join(["", *lines, ""])
        return file_contents

    def format_compile_instructions(self, directory: Path) -> str:
        flash = format_command(f"flash {directory}")
        return f"run '{_COMPILE_COMMAND}' in the project, then '{flash}'"

    def compile(
        self, design: Design, settings: BuildSettings, directory: Path, progress: Progress
    ) -> Report:
        if not (quartus := find_tool("quartus_sh")):
            raise ToolError(
                f"The project is in {directory}, but quartus_sh is not on PATH. Install Quartus "
                f"Prime Lite with Cyclone IV support, "
                f"{self.format_compile_instructions(directory)}."
            )

        def report_stage(line: str) -> None:
            for stage_index, stage in enumerate(_STAGES):
                if line.startswith("Info: Running Quartus") and stage in line:
                    progress(stage, stage_index, len(_STAGES))

        run_program([quartus, *_COMPILE_ARGUMENTS], directory, "compile.log", report_stage)
        return _validate_compile(directory, self._count_preserved_cells(design), ".sof")

    def flash(self, design: Design, directory: Path, cable: str | None) -> Report:
        if programmer := find_tool("quartus_pgm"):
            report = _validate_compile(directory, self._count_preserved_cells(design), ".sof")
            cable_arguments = ["-c", cable] if cable else []
            file = get_output_path(Path(), ".sof").as_posix()
            arguments = [*cable_arguments, "-m", "jtag", "-o", f"p;{file}"]
            run_program([programmer, *arguments], directory, "flash.log")
        elif programmer := find_tool(LOADER):
            report = _validate_compile(directory, self._count_preserved_cells(design), ".rbf")
            file = get_output_path(Path(), ".rbf").as_posix()
            load_bitstream([programmer, "-c", cable or "usb-blaster", file], directory, self.board)
        else:
            raise ToolError(f"Neither quartus_pgm nor {LOADER} is on PATH. Install one of them.")
        return report | {"programmer": Path(programmer).stem}

    def _count_preserved_cells(self, design: Design) -> Mapping[str, int]:
        return create_core_gateware(design, self.board.pair_ns).count_preserved_cells()


def _validate_compile(
    directory: Path, preserved_cell_counts: Mapping[str, int], suffix: str
) -> Report:
    """Validate timing and cell counts, and write the bitstreams' hashes to SHA256SUMS."""
    if not (bitstream := get_output_path(directory, suffix)).is_file():
        raise ToolError(
            f"{bitstream} does not exist. Compile it: run '{_COMPILE_COMMAND}' in {directory}."
        )
    reports = read_reports(directory)
    if reports.worst_slack_ns < 0:
        raise ToolError(
            f"Timing fails by {-reports.worst_slack_ns:.3f} ns ({reports.worst_check}), so records "
            f"could be wrong. {get_output_path(directory, '.sta.rpt')} lists the critical paths; "
            "try a smaller design or another link."
        )
    for module, expected_count in preserved_cell_counts.items():
        if (actual_count := reports.cells_by_module[module]) != expected_count:
            raise ToolError(
                f"Quartus synthesized {actual_count:,} cells in {module}; expected "
                f"{expected_count:,}. {get_output_path(directory, '.map.rpt')} lists the changes."
            )

    hashes = {
        file: hashlib.sha256(file.read_bytes()).hexdigest()
        for file in (get_output_path(directory, suffix) for suffix in _BITSTREAMS)
        if file.is_file()
    }
    lines = [f"{sha}  {file.relative_to(directory).as_posix()}\n" for file, sha in hashes.items()]
    write_texts(directory, {_HASHES_FILE: "".join(lines)})
    return {
        "source": "quartus",
        **asdict(reports.used),
        "worst_slack_ns": reports.worst_slack_ns,
        "bitstream": str(bitstream),
        "bitstream_sha256": hashes[bitstream],
        "build": _read_build_id(directory / BUILD_ID_FILE, bitstream),
    }


def _read_build_id(header: Path, bitstream: Path) -> str:
    """Return the build id, or "" if `header` is missing or newer than `bitstream`."""
    if not header.is_file() or header.stat().st_mtime > bitstream.stat().st_mtime:
        return ""
    match = re.search(r"64'h([0-9a-f]{16})", header.read_text(encoding="utf-8"))
    return match[1] if match else ""
