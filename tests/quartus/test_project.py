"""The project's files, read by a Tcl interpreter and by Yosys."""

import json
import subprocess
from fnmatch import fnmatchcase

import pytest

from rclab_hw.boards import build
from rclab_hw.errors import DesignError, OutputError
from rclab_hw.reservoirs import load_design
from rclab_hw.reservoirs.boolean.networks import random_network

DESIGN = random_network(4).replace(delay_pairs=[[1, 2]] * 4)

# From the DE2-115's pin list, and Haynes's wiring of the FT232H to its GPIO numbers.
GPIO_10_TO_24 = "AC19 AF16 AD19 AF15 AF24 AE21 AF25 AC22 AE22 AF21 AF22 AD22 AG25 AD25 AH25"
GPIO = dict(enumerate(GPIO_10_TO_24.split(), 10))
CONTROLS = ["RXF_N", "TXE_N", "RD_N", "WR_N", "SIWU_N", "CLKOUT", "OE_N"]
LEDS = "E21 E22 E25 E24 H21 G20 G22 G21"
PINS = {
    "CLOCK": "Y2",
    "KEY_N": "M23",
    **{f"LED[{bit}]": pin for bit, pin in enumerate(LEDS.split())},
    **{f"FT_DATA[{bit}]": GPIO[10 + 2 * bit] for bit in range(8)},
    **{f"FT_{name}": GPIO[11 + 2 * index] for index, name in enumerate(CONTROLS)},
}

# Prints each call of a known command. Like Quartus, it takes an unquoted [3] or [*] as an index.
TCL_READER = """
proc unknown {args} {
    if {![regexp {^([0-9]+|[*])$} $args]} { error "unknown command: $args" }
    return "\\[$args\\]"
}
proc note {args} { puts [join $args "\\t"] }
foreach name {
    set_global_assignment set_location_assignment set_instance_assignment create_clock
    derive_pll_clocks derive_clock_uncertainty set_clock_groups set_false_path set_max_delay
    set_input_delay set_output_delay set_net_delay get_ports get_clocks get_registers
} { interp alias {} $name {} note $name }
source [lindex $argv 0]
"""


def write_project(design, directory, link="async", force=False):
    build(design, directory, link=link, compile=False, force=force)
    return directory


def trace_tcl_calls(file):
    (reader := file.parent / "reader.tcl").write_text(TCL_READER)
    output = subprocess.check_output(["tclsh", reader, file], text=True)
    return [line.split("\t") for line in output.splitlines()]


def match_names(pattern, names):
    return {name for name in names if fnmatchcase(name, pattern.replace("[", "[[]"))}


@pytest.mark.parametrize("link", ["async", "sync", "uart"])
def test_constraints_match_top_level_and_pinout(tmp_path, link):
    project = write_project(DESIGN, tmp_path, link)
    calls = trace_tcl_calls(project / "rclab.qsf")
    settings = [call[2:] for call in calls if call[0] == "set_global_assignment"]
    top = dict(settings)["TOP_LEVEL_ENTITY"]

    # The listed files alone make up the design, from inside the project.
    sources = " ".join(value for key, value in settings if key == "VERILOG_FILE")
    script = (
        "read_verilog -sv -lib -DNO_CLEARBOX +/intel/common/altpll_bb.v "
        f"+/intel/cycloneive/cells_sim.v; read_verilog -defer -I. -Irtl {sources}; "
        f"hierarchy -check -top {top}; proc; flatten; write_json top.json"
    )
    subprocess.run(["yosys", "-qq", "-p", script], cwd=project, check=True)
    module = json.loads((project / "top.json").read_text())["modules"][top]
    ports = {
        f"{name}[{bit}]" if len(port["bits"]) > 1 else name
        for name, port in module["ports"].items()
        for bit in range(len(port["bits"]))
    }

    placed = {call[3]: call[1] for call in calls if call[0] == "set_location_assignment"}
    assert placed == {port: f"PIN_{PINS[port]}" for port in ports}
    assignments = [call[2:] for call in calls if call[0] == "set_instance_assignment"]
    assert all(match_names(target, ports) for *_, target in assignments)
    standards = {
        port: value
        for key, value, _, target in assignments
        for port in match_names(target, ports)
        if key == "IO_STANDARD"
    }
    assert standards == {
        port: "2.5 V" if port.startswith(("KEY", "LED")) else "3.3-V LVTTL" for port in ports
    }

    files = [value for key, value in settings if key == "SDC_FILE"]
    assert files == ["clocks.sdc", "rclab.sdc", f"link_{link}.sdc", "network.sdc"]
    constraints = [call for file in files for call in trace_tcl_calls(project / file)]
    names = {
        "get_ports": ports,
        "get_registers": {name.replace(".", "|") for name in module["netnames"]},
        "get_clocks": {call[2] for call in constraints if call[0] == "create_clock"},
    }
    queries = [call for call in constraints if call[0] in names]
    assert {query for query, _ in queries} == set(names)
    for query, patterns in queries:
        assert all(match_names(pattern, names[query]) for pattern in patterns.split())


def test_project_contains_design(tmp_path):
    assert load_design(write_project(DESIGN, tmp_path / "new") / "design.json") == DESIGN


def test_overwrite_requires_force_and_keeps_other_files(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(OutputError, match="force"):
        write_project(DESIGN, tmp_path)
    with pytest.raises(OutputError, match="is a file"):
        write_project(DESIGN, notes, force=True)
    write_project(DESIGN, tmp_path, force=True)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"nodes": 1200}, "logic cells"), ({"nodes": 256, "samples": 16384}, "RAM blocks")],
)
def test_oversized_design_is_rejected(tmp_path, fields, reason):
    with pytest.raises(DesignError, match=f"requires about .* {reason}, but the DE2-115 has"):
        write_project(random_network(**fields), tmp_path / "project")
    assert not (tmp_path / "project").exists()
