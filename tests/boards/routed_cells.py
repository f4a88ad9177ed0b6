"""A build's network in Icarus, cell by cell and wire by wire, beside the model on routed delays.

Usage: python -m tests.boards.routed_cells PROJECT RECORDS

It reads the netlist that was routed last and the router's delays, not rclab's sums of them.
"""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import rclab_hw
from rclab_hw.boards.ecp5.netlist import Netlist
from rclab_hw.boards.ecp5.sdf import Port, RoutedDelays
from rclab_hw.reservoirs.routed import RoutedBuild
from tests.gateware.support import generate_random_inputs

SAMPLES = 20

BENCH = """
module bench;
  reg [{nodes}-1:0] inject = 0, words[0:{records}*{words}-1];
  reg enable = 0;
  wire [{nodes}-1:0] seen;
{cells}
  integer record, step;
  initial begin
    $readmemb("words.txt", words);
    for (record = 0; record < {records}; record = record + 1) begin
      #200_000 enable = 1;
      for (step = 0; step < {samples}; step = step + 1) begin
        inject = step < {words} ? words[record*{words}+step] : 0;
        #5000 $display("%b", seen);
      end
      {{enable, inject}} = 0;
    end
  end
endmodule
"""


def format_network(project, offsets_ns):
    """A wire only delays. A table also filters out any pulse shorter than its own delay."""
    first, second = (RoutedDelays.read(project / f"{name}.sdf") for name in ("first", "second"))
    wires, cells = first.wires | second.wires, Netlist(project / "trimmed.json").cells
    outputs = {name: f"f{n}" for n, name in enumerate(cells) if ".network.site" in name}
    lines = [f"wire {', '.join(outputs.values())};"]

    def add_delay(name, signal, ns):
        lines.append(f"reg {name} = 0;")
        lines.append(
            f"always @({signal}) if ({signal} !== 1'bx) {name} <= #{ns * 1000:.0f} {signal};"
        )
        return name

    for name, output in outputs.items():
        node, inputs = re.search(r"site\[(\d+)\]", name)[1], []
        for pin in "DCBA":
            if cells[name]["connections"][pin] == ["x"]:
                inputs.append("1'b0")
                continue
            driver, ns = wires[Port(name, pin)]
            signal = outputs.get(driver.cell)
            if link := re.search(r"link\[(\d)\].*stage\[0\]", name):
                ns += offsets_ns[int(node), int(link[1])]
            if not signal:
                assert cells[driver.cell]["type"] == "TRELLIS_FF", "the tables must be fixed"
                signal = {"B": f"inject[{node}]", "D": "enable"}[pin]
                ns += first.paths[driver][Port(driver.cell, "CLK")]
            inputs.append(add_delay(output + pin, signal, ns))
        (table_ns,) = set(first.paths[Port(name, "F")].values())
        lines.append(f"wire [15:0] {output}_rows = 16'b{cells[name]['parameters']['INITVAL']};")
        lines.append(f"wire {output}_now = {output}_rows[{{{', '.join(inputs)}}}];")
        lines.append(f"assign #{table_ns * 1000:.0f} {output} = {output}_now;")
    for port, (driver, ns) in second.wires.items():
        if found := port.name in ("DI", "M") and re.search(r"\[(\d+)\].node.gate", driver.cell):
            sampled = add_delay(f"s{found[1]}", outputs[driver.cell], ns + first.setups[port])
            lines.append(f"assign seen[{found[1]}] = {sampled};")
    return "\n".join(lines)


def unpack_nodes(packed, nodes):
    return np.unpackbits(packed, axis=-1, count=nodes, bitorder="little")


def compute_rounding_ns(project, design):
    """[node][input]: what the model adds to each hop, to make it a whole number of ticks."""
    routed = RoutedBuild.load(project, design)
    injection_ns = np.array(routed.injection_ns)
    hop_ns = injection_ns[np.array(design.sources)] + routed.link_ns
    hop_ns += (routed.response_ns - injection_ns)[:, None]
    return hop_ns.round(1) - hop_ns


def simulate_routed_cells(project, design, inputs, rounded=False):
    """Bits (records, samples, nodes). `rounded` gives each link the model's rounding error."""
    offsets_ns = compute_rounding_ns(project, design) * rounded
    sizes = {"nodes": design.nodes, "words": design.words, "records": len(inputs)}
    words = unpack_nodes(inputs, design.nodes).reshape(-1, design.nodes)
    with TemporaryDirectory() as temporary_directory:
        bench = BENCH.format(cells=format_network(project, offsets_ns), samples=SAMPLES, **sizes)
        Path(temporary_directory, "bench.v").write_text(bench)
        np.savetxt(Path(temporary_directory, "words.txt"), words[:, ::-1], "%d", delimiter="")
        subprocess.run(["iverilog", "bench.v"], cwd=temporary_directory, check=True)
        rows = subprocess.check_output(["vvp", "a.out"], cwd=temporary_directory, text=True).split()
    return np.array([list(map(int, row[::-1])) for row in rows]).reshape(len(inputs), SAMPLES, -1)


def record_model(options, design, inputs):
    with rclab_hw.connect(f"mock://?jitter_ns=0&{options}", design) as device:
        return unpack_nodes(device.record(inputs)[:, :SAMPLES], design.nodes)


if __name__ == "__main__":
    project = Path(sys.argv[1])
    design = rclab_hw.load_design(project / "design.json")
    inputs = generate_random_inputs(design, int(sys.argv[2]))
    cells, model = (
        simulate_routed_cells(project, design, inputs),
        record_model(f"build={project}", design, inputs),
    )
    rounded = simulate_routed_cells(project, design, inputs, rounded=True)
    print(f"Equal bits on routed delays: {np.mean(model == cells):.2%}")
    print(f"with Icarus's links rounded like the model's: {np.mean(model == rounded):.2%}")
    assumed = record_model("", design, inputs)
    print(f"with the model on assumed delays: {np.mean(assumed == cells):.2%}")
