"""The board registry, and the build flow: write a project, compile it and flash it."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from rclab_hw.boards.board import Board, BuildSettings, Report, Toolchain
from rclab_hw.errors import DataError, RclabError
from rclab_hw.reservoirs import load_design
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.directories import replace_directory, validate_output_directory
from rclab_hw.support.files import StrPath, read_json, write_json, write_texts
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.registry import Registry
from rclab_hw.verilog import generate_headers

BOARDS: Registry[Board] = Registry(
    "boards",
    {"de2-115": "rclab_hw.boards.de2_115:DE2_115", "ulx3s-85f": "rclab_hw.boards.ulx3s:ULX3S_85F"},
)
DEFAULT_BOARD = BuildSettings().board

DESIGN_FILE = "design.json"
PROJECT_FILE = "project.json"
_PROJECT_FORMAT_VERSION = 1


def build(
    design: Design | StrPath,
    folder: StrPath,
    *,
    board: str = DEFAULT_BOARD,
    link: str = "async",
    baud: int = 12_000_000,
    seed: int = 1,
    compile: bool = True,
    force: bool = False,
    progress: Progress = silent,
) -> Report:
    """Write a self-contained project for a design, or a design file, and compile it.

    `board` is "de2-115" or "ulx3s-85f". `link` is "async", "sync" or "uart", `baud` the UART's
    rate, and `seed` the placer's. `folder` must be new or empty; `force` replaces an earlier
    project's files, and leaves any others alone. A failed or interrupted build keeps the earlier
    bitstream. Returns the build's size and, once compiled, its timing and the path and hash of its
    bitstream.

    >>> from tempfile import TemporaryDirectory
    >>> from rclab_hw.reservoirs.boolean.presets import preset_design
    >>> with TemporaryDirectory() as folder:
    ...     report = build(preset_design("paper"), folder, compile=False)
    >>> report["source"], report["cells"]
    ('estimate', 8612)
    """
    design = load_design(design)
    settings = BuildSettings(board=board, link=link, baud=baud, seed=seed)
    folder, target_board = Path(folder), BOARDS[board]
    required_resources, toolchain = (
        target_board.validate_fit(design),
        target_board.create_toolchain(),
    )
    validate_output_directory(folder, force)

    file_contents = {
        f"rtl/{file.name}": file.read_text("utf-8") for file in target_board.list_sources(design)
    }
    file_contents |= generate_headers(design, settings, pair_ns=target_board.pair_ns)
    file_contents |= toolchain.generate_project_files(design, settings)
    result_files = list(toolchain.output_files)
    with suppress(RclabError):  # An earlier project may be for another board.
        result_files += get_project_toolchain(folder).output_files

    report: Report = {"source": "estimate", "project": str(folder), "board": board, "link": link}
    report |= asdict(required_resources)
    with replace_directory(folder, result_files) as staging:
        design.save(staging / DESIGN_FILE)
        write_texts(staging, file_contents)
        write_json(staging / PROJECT_FILE, settings.model_dump(), _PROJECT_FORMAT_VERSION, False)
        if compile:
            report |= toolchain.compile(design, settings, staging, progress)
        else:
            report["next"] = toolchain.format_compile_instructions(folder)
    if "bitstream" in report:
        report["bitstream"] = str(folder / Path(str(report["bitstream"])).relative_to(staging))
    return report


def flash(folder: StrPath, *, cable: str | None = None) -> Report:
    """Load a compiled project into its board, where it stays until power-off.

    The reports are validated first. `cable` is the programmer's name for the JTAG adapter.
    """
    folder = Path(folder)
    return get_project_toolchain(folder).flash(load_design(folder / DESIGN_FILE), folder, cable)


def get_project_toolchain(directory: Path) -> Toolchain:
    """Return the toolchain of the board that the project in `directory` targets."""
    board = DEFAULT_BOARD
    if not (directory / DESIGN_FILE).is_file():
        raise DataError(
            f"{directory} contains no project: {DESIGN_FILE} is missing. Build one first."
        )
    if (directory / PROJECT_FILE).exists():  # The first release wrote none.
        stored_settings = read_json(directory / PROJECT_FILE, "a project", _PROJECT_FORMAT_VERSION)
        board = str(stored_settings.get("board"))
    return BOARDS[board].create_toolchain()
