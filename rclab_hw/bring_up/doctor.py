"""Diagnostics for the toolchain, the USB adapters and a board, with a hint for each problem."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Literal

from rclab_hw.boards import BOARDS, DEFAULT_BOARD
from rclab_hw.boards.board import Board, Program
from rclab_hw.boards.programs import find_program
from rclab_hw.bring_up.pattern import PatternResult, run_pattern_test
from rclab_hw.device.connection import connect, open_transport
from rclab_hw.device.protocol import Identity
from rclab_hw.errors import LinkError, ToolError
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.support.wording import format_command
from rclab_hw.transport.base import Source
from rclab_hw.transport.discovery import find_devices
from rclab_hw.transport.ft232h import FIFO_MODE_HINT, find_usb_devices, uses_libusb0

_NO_REPLY_HINT = (
    "No complete reply was received. Check that LEDG0 blinks, that link= and baud= match the "
    "build, the ground and strobe wires, and that the FT232H was re-plugged after an EEPROM change."
)


@dataclass(frozen=True)
class Finding:
    """One line of the report. A "note" is a limitation, and a "problem" is a failure."""

    status: Literal["ok", "note", "problem"]
    subject: str
    text: str


@dataclass
class Diagnosis:
    """The result of `diagnose`. All fields but `findings` are set only if a device was tested."""

    findings: list[Finding] = field(default_factory=list)
    source: Source | None = None
    identity: Identity | None = None
    pattern: PatternResult | None = None
    build: str = ""

    @property
    def healthy(self) -> bool:
        return all(finding.status != "problem" for finding in self.findings)

    def report(self) -> dict[str, object]:
        """Return the diagnosis as JSON values."""
        report = asdict(self)
        if self.identity:
            report["identity"]["design_hash"] = self.identity.design_hash.hex()
        return {"healthy": self.healthy} | report


def diagnose(url: str | None = None, board: str = DEFAULT_BOARD) -> Diagnosis:
    """Check the tools for `board`, and test the device at `url`. No other device is written to."""
    target_board = BOARDS[board]
    diagnosis = Diagnosis(
        [
            *_check_tools(target_board),
            *_check_usb(target_board),
            *_check_adapters(suggest_test=url is None),
        ]
    )
    if url is not None:
        _check_board(url, diagnosis)
    return diagnosis


def _check_tools(board: Board) -> Iterator[Finding]:
    icarus_hint = "No iverilog on PATH; rtl:// needs Icarus Verilog."
    simulator = Program("simulator", find_program("iverilog"), icarus_hint)
    for role, path, missing_hint in (*board.create_toolchain().list_programs(), simulator):
        yield Finding("ok", role, path) if path else Finding("note", role, missing_hint)


def _check_usb(board: Board) -> Iterator[Finding]:
    try:
        cables = find_usb_devices(*board.cable.usb_id)
    except LinkError as error:
        yield Finding("note", "libusb", str(error))
        return
    yield Finding("ok", "libusb", "loaded")
    cable, flash_command = board.cable, format_command("flash")
    if cables:
        yield Finding("ok", cable.title, "attached")
    elif uses_libusb0():
        text = (
            f"Unknown: libusb-win32 lists only devices that have its driver. Try {flash_command}."
        )
        yield Finding("note", cable.title, text)
    else:
        hint = f"{flash_command} needs the board switched on, and a cable in its {cable.port} port."
        yield Finding("note", cable.title, f"Not attached; {hint}")


def _check_adapters(suggest_test: bool) -> Iterator[Finding]:
    if not (devices := find_devices()):
        hint = "Plug it in with a USB data cable. mock:// needs no hardware."
        yield Finding("note", "adapter", f"No FT232H or USB serial port is attached. {hint}")
    for device in devices:
        text = f"{device.url} ({device.description})"
        if device.problem:
            # If a device URL was specified, a problem with another adapter is only a note.
            yield Finding(
                "problem" if suggest_test else "note", "adapter", f"{text}. {device.problem}"
            )
            continue
        yield Finding("ok", "adapter", text)
        if device.url.endswith("link=uart"):
            hint = f"{FIFO_MODE_HINT} before you flash a FIFO build, or both will drive the pins."
            yield Finding("note", "EEPROM", f"It allows only link=uart. {hint}")
    if suggest_test and (usable_devices := [device for device in devices if not device.problem]):
        test_command = format_command(f'doctor --device "{usable_devices[0].url}"')
        yield Finding("note", "board", f"Not tested. Flash a design, then run: {test_command}")


def _check_board(url: str, diagnosis: Diagnosis) -> None:
    simulated_design, findings = random_network(), diagnosis.findings
    try:
        transport = open_transport(url, simulated_design)
        diagnosis.source = transport.source
        diagnosis.pattern = run_pattern_test(transport)
        findings.append(_evaluate_pattern_result(diagnosis.pattern, transport.source))
        if diagnosis.pattern.broken_blocks == diagnosis.pattern.blocks:
            return
        with connect(url) as device:
            diagnosis.identity = identity = device.identity
            diagnosis.build = device.build
    except (LinkError, ToolError) as error:
        findings.append(Finding("problem", "board", str(error)))
        return
    load_mode = "loadable" if identity.loadable else "fixed"
    text = f"{identity.nodes} nodes, {load_mode}, design hash {identity.design_hash.hex()}"
    text += f", build {diagnosis.build or 'unknown'}"
    findings.append(Finding("ok", "board", f"{text} (source: {diagnosis.source})"))


def _evaluate_pattern_result(result: PatternResult, source: Source) -> Finding:
    if result.broken_blocks == result.blocks:
        return Finding("problem", "pattern test", _NO_REPLY_HINT)
    text = (
        f"{result.errors:,} errors in {result.bytes_sent:,} bytes, "
        f"at {result.mb_per_s:.3g} MB/s each way (source: {source})"
    )
    if not result.errors:
        return Finding("ok", "pattern test", text)
    faulty_lines = [
        f"D{line}" for line, error_count in enumerate(result.errors_by_line) if error_count
    ]
    if 0 < len(faulty_lines) <= 2 and result.wrong_bytes >= 8:
        hint = f"Errors occur only on {' and '.join(faulty_lines)}: check that wiring."
    else:
        hint = "Shorten the wires, add a ground wire, or try a slower link."
    return Finding("problem", "pattern test", f"{text}. {hint}")
