"""The ECP5 build flow: synthesis, place and route, validation and packing."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from rclab_hw.boards.board import BuildSettings, Program, Report, Toolchain
from rclab_hw.boards.ecp5 import pads, tools
from rclab_hw.boards.ecp5.lines import Network, compute_link_statistics
from rclab_hw.boards.ecp5.netlist import Netlist, limit_fanout, use_ram_output_registers
from rclab_hw.boards.ecp5.pin_timing import check_pin_timing
from rclab_hw.boards.ecp5.sdf import RoutedDelays
from rclab_hw.boards.loader import LOADER, load_bitstream
from rclab_hw.boards.programs import (
    create_output_error,
    find_program,
    read_tool_json,
    read_tool_output,
)
from rclab_hw.errors import ToolError
from rclab_hw.reservoirs.base import Design
from rclab_hw.reservoirs.routed import ROUTED_FILE, RoutedBuild
from rclab_hw.support.files import write_texts
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.wording import option
from rclab_hw.verilog import BUILD_ID_FILE, create_core_gateware, generate_headers

BITSTREAM = "rclab.bit"
_NO_PROGRAMMER = f"No {LOADER} on PATH; flashing needs it."
_PULLED_UP = ("FT_", "KEY_N")  # With no module plugged in, the flags read as inactive.
_CONFIGURATION = "rclab.config"  # Each routing writes it, and the last one's is packed.
_BITSTREAM_END = bytes.fromhex("5e000000 ffffffff")  # The command DONE, and padding.
# In routed.json's report. Without it, `multipliers` counts 9-bit halves, as up to rclab 0.2.0.
_MULTIPLIER_BITS_KEY = "multiplier_bits"
_CLOCKS_BY_MHZ = {200: "sample", 50: "system", 60: "link"}

# The pads go in before any optimisation, which would tie a floating pin to 0. They absorb only
# those tristate buffers that are one bit wide. A LUT RAM is 16 words deep, and multiplexing
# several is too slow for 200 MHz, so a deeper ram.v always maps to block RAM.
_SYNTHESIS = """\
read_verilog -lib rtl/logic_cell.v
read_verilog -defer -I. -Irtl {sources}
synth_ecp5 -top rclab_top -run :coarse
{unused_inputs}
proc
flatten
tribuf -logic
simplemap t:$tribuf
opt_clean
iopadmap -bits -inpad IB O:I -outpad OB I:O -toutpad OBZ ~T:I:O -tinoutpad BB ~T:O:I:B A:top
synth_ecp5 -top rclab_top -run coarse:map_ram
setattr -set ram_style "block" a:no_rw_check r:SIZE>16 %i
synth_ecp5 -top rclab_top -run map_ram:check
techmap -map rtl/logic_cell.v
delete t:$scopeinfo
opt_clean -purge
blackbox =A:whitebox
write_json synthesised.json
"""


class OpenTools(Toolchain):
    """Yosys, nextpnr, ecppack and openFPGALoader, for a board with an ECP5."""

    name = "ecp5"
    output_files = (BITSTREAM, ROUTED_FILE)

    def list_programs(self) -> Iterator[Program]:
        yield from tools.list_programs()
        yield Program("programmer", find_program(LOADER), _NO_PROGRAMMER)

    def generate_project_files(self, design: Design, settings: BuildSettings) -> Mapping[str, str]:
        names = [file.name for file in self.board.list_sources(design) if file.suffix == ".v"]
        sources = " ".join(f"rtl/{name}" for name in names if name != "logic_cell.v")
        lines = [f'FREQUENCY PORT "CLOCK" {self.board.oscillator_mhz:g} MHZ;']
        lines.append('FREQUENCY PORT "FT_CLKOUT" 60 MHZ;')
        pull_ups = self.board.pull_ups
        unused_inputs = "\n".join(f"add -input {port} 1 rclab_top" for port in pull_ups)
        for port, pin in {**self.board.pins, **pull_ups}.items():
            pull_mode = "UP" if port.startswith(_PULLED_UP) or port in pull_ups else "NONE"
            lines.append(f'LOCATE COMP "{port}" SITE "{pin.ball}";')
            lines.append(
                f'IOBUF PORT "{port}" IO_TYPE=LVCMOS{pin.volts * 10:.0f} PULLMODE={pull_mode};'
            )
        return {
            "rclab.ys": _SYNTHESIS.format(sources=sources, unused_inputs=unused_inputs),
            "rclab.lpf": "\n".join(lines) + "\n",
        }

    def format_compile_instructions(self, directory: Path) -> str:
        return f"build it again with {option('force', True)} and {option('compile', True)}"

    def compile(
        self, design: Design, settings: BuildSettings, directory: Path, progress: Progress
    ) -> Report:
        core = create_core_gateware(design, self.board.pair_ns)
        build_id = self._compute_build_id(design, settings, directory)
        netlist = self.synthesise(design, settings, directory, build_id, progress)
        network = Network(netlist, core.get_links(), sum(core.count_preserved_cells().values()))
        network.insert_loop_breakers(netlist)
        netlist.save(directory / "mapped.json")

        report = self._place_and_route(settings, directory, progress)
        if settings.link == "sync":  # Trimming changes none of these routes.
            report |= check_pin_timing(directory / "first.sdf")
        timing: dict[str, object] = {}
        if network.lines:
            timing = self._trim_delay_lines(network, directory, progress)

        progress("Packing", 0, 1)
        _read_configuration(directory)  # ecppack would accept a truncated one.
        tools.run_tool("ecppack", ["--compress", _CONFIGURATION, BITSTREAM], directory, "pack.log")
        read_tool_output(directory / BITSTREAM, _BITSTREAM_END)
        routed_build = RoutedBuild(
            build=build_id, design_hash=design.identity.design_hash.hex(), **timing
        )
        report |= compute_link_statistics(routed_build.link_ns, core.get_links())
        report |= {"bitstream_sha256": _compute_sha256(directory / BITSTREAM), "build": build_id}
        routed_build.replace(report=report | {_MULTIPLIER_BITS_KEY: 18}).save(directory)
        return report | {"bitstream": str(directory / BITSTREAM)}

    def synthesise(
        self,
        design: Design,
        settings: BuildSettings,
        directory: Path,
        build: str,
        progress: Progress = silent,
    ) -> Netlist:
        """Synthesise the project in `directory` to ECP5 cells, with the build id `build`."""
        header = generate_headers(design, settings, build)[BUILD_ID_FILE]
        write_texts(directory, {BUILD_ID_FILE: header})
        tools.run_yosys(["rclab.ys"], directory, "synthesis.log", progress)
        netlist = Netlist(directory / "synthesised.json")
        use_ram_output_registers(netlist)
        limit_fanout(netlist)
        if settings.link == "sync":
            pads.register_outputs(netlist)
            pads.delay_inputs(netlist, self.board.input_delay_tile)
        return netlist

    def flash(self, design: Design, directory: Path, cable: str | None) -> Report:
        routed_build, bitstream = RoutedBuild.load(directory, design), directory / BITSTREAM
        if not bitstream.is_file() or _compute_sha256(bitstream) != routed_build.report.get(
            "bitstream_sha256"
        ):
            raise ToolError(
                f"{bitstream} differs from the validated bitstream. Rebuild the project."
            )
        if not (programmer := find_program(LOADER)):
            raise ToolError(_NO_PROGRAMMER)
        # --board also defines the pins of the on-board adapter, so --cable cannot replace it.
        target_arguments = [
            "--board",
            self.board.title.lower(),
            *(["--cable", cable] if cable else []),
        ]
        load_bitstream([programmer, *target_arguments, BITSTREAM], directory, self.board)
        return {**_restore_report(routed_build), "bitstream": str(bitstream), "programmer": LOADER}

    def _compute_build_id(self, design: Design, settings: BuildSettings, directory: Path) -> str:
        """Hash every input that determines the bitstream. The tools are deterministic."""
        inputs = [settings.model_dump_json()]
        for name in ("yosys", "nextpnr-ecp5"):
            tools.run_tool(name, ["--version"], directory, "version.log")
            inputs.append(read_tool_output(directory / "version.log").decode().splitlines()[-1])
        flow_sources = sorted(Path(__file__).parent.glob("*.py"))
        files = [
            *self.board.list_sources(design),
            directory / "design.vh",
            directory / "rclab.lpf",
            *flow_sources,
        ]
        inputs += [file.read_text("utf-8") for file in files]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]

    def _run_nextpnr(
        self, arguments: list[str], directory: Path, stage: str, progress: Progress
    ) -> None:
        outputs = ["--sdf", f"{stage}.sdf", "--textcfg", _CONFIGURATION]
        tools.run_nextpnr(
            self.board.chip, [*arguments, *outputs], directory, f"{stage}.log", progress
        )

    def _place_and_route(
        self, settings: BuildSettings, directory: Path, progress: Progress
    ) -> Report:
        (report_file := directory / "timing.json").unlink(missing_ok=True)
        arguments = ["--json", "mapped.json", "--lpf", "rclab.lpf", "--seed", str(settings.seed)]
        arguments += ["--write", "placed.json", "--report", report_file.name]
        try:
            self._run_nextpnr(arguments, directory, "first", progress)
        except ToolError:
            if report_file.exists():
                _read_report(report_file)  # It names a clock that fails timing.
            raise
        return _read_report(report_file)

    def _trim_delay_lines(
        self, network: Network, directory: Path, progress: Progress
    ) -> dict[str, object]:
        netlist, first_pass_delays = (
            Netlist(directory / "placed.json"),
            RoutedDelays.read(directory / "first.sdf"),
        )
        network.trim_lines(netlist, first_pass_delays)
        netlist.save(directory / "trimmed.json")
        # Clocked logic keeps its routing. nextpnr mistimes a reloaded netlist, so ignore that.
        arguments = ["--json", "trimmed.json", "--no-pack", "--no-place", "--timing-allow-fail"]
        fixed_settings = network.extract_fixed_settings(_read_configuration(directory))
        self._run_nextpnr(
            arguments, directory, "second", lambda *_: progress("Trimming the delay lines", 0, 1)
        )
        if changed_settings := fixed_settings ^ network.extract_fixed_settings(
            _read_configuration(directory)
        ):
            raise ToolError(
                f"While trimming the delay lines, nextpnr also changed "
                f"{' '.join(min(changed_settings))}. Use the nextpnr installed by rclab[ecp5]."
            )
        return network.extract_timing(
            first_pass_delays, RoutedDelays.read(directory / "second.sdf")
        )


def _read_configuration(directory: Path) -> str:
    """Read nextpnr's text configuration. Raise ToolError if its last section is truncated."""
    path = directory / _CONFIGURATION
    text = read_tool_output(path).decode().replace("\r\n", "\n")
    if not text.endswith("\n\n"):
        raise create_output_error(path, f"is truncated at {path.stat().st_size:,} bytes")
    return text


def _read_report(path: Path) -> Report:
    """Return nextpnr's utilisation and Fmax, or raise ToolError if a clock fails timing."""
    report = read_tool_json(path)
    fmax_mhz, required_mhz = {}, {}
    for net, clock in report["fmax"].items():
        name = _CLOCKS_BY_MHZ.get(round(clock["constraint"]))
        if not name:
            raise ToolError(f"Clock {net} has no frequency constraint, so nextpnr did not time it.")
        fmax_mhz[name], required_mhz[name] = round(clock["achieved"], 1), round(clock["constraint"])
        if clock["achieved"] < clock["constraint"]:
            raise ToolError(
                f"Timing fails: the {name} clock reaches {fmax_mhz[name]} of {required_mhz[name]} "
                f"MHz, so records could be wrong. {path.with_name('first.log')} lists the critical "
                f"path; try another {option('seed')} or a smaller design."
            )
    clocks = {"fmax_mhz": fmax_mhz, "required_mhz": required_mhz}
    return {"source": "routed", **tools.parse_utilization(report), **clocks}


def _restore_report(routed_build: RoutedBuild) -> Report:
    """Return a stored build's report, with `multipliers` in units of 18 x 18 multipliers."""
    report: Report = dict(routed_build.report)
    has_current_unit = report.pop(_MULTIPLIER_BITS_KEY, None) is not None
    if not has_current_unit and isinstance(half_count := report.get("multipliers"), int):
        report["multipliers"] = half_count // 2
    return report


def _compute_sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
