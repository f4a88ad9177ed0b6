"""Cyclone IV cells of the reservoir alone under Yosys, beside one with general multipliers.

Usage: python -m tests.reservoirs.ring.cell_counts NODES...

Both are the same ring_reservoir.v and ring_neuron.v, with the same signs and biases. The reference
replaces only ring_multiply.v, and takes r and v from ports, so it pays nothing to store them.
"""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.verilog import GATEWARE_DIR, create_core_gateware

REFERENCE = Path(__file__).parent / "reference" / "ring_multiply.v"
MODULES = ("reservoir", "neuron", "smooth", "multiply")
SOURCES = [GATEWARE_DIR / "rtl" / f"ring_{name}.v" for name in MODULES]


def generate_top_module(design, has_multipliers):
    section = design.pack_weights()
    fixed = ", ".join(f"8'd{byte}" for byte in reversed(section[4 * has_multipliers :]))
    sum_bits = create_core_gateware(design.replace(loadable=has_multipliers)).get_parameters()[
        "SUM_BITS"
    ]
    return f"""
module top (
    input clk, clear, sample_valid, shift, input [15:0] word, input [31:0] r_and_v,
    input [{16 * design.inputs - 1}:0] sample,
    output [{16 * design.nodes - 1}:0] states
);
  ring_reservoir #(
      .NODES({design.nodes}), .INPUTS({design.inputs}), .BITS({design.bits}),
      .SUM_BITS({sum_bits}), .SMOOTH({design.is_smooth:d})
  ) ring (
      .clk(clk), .clear(clear), .weights({{{fixed}{", r_and_v" * has_multipliers}}}),
      .shift(shift), .word(word), .sample_valid(sample_valid), .sample(sample), .states(states)
  );
endmodule
"""


def count_cells(design, weight_bits=None):
    """Return the LUT and register counts. With `weight_bits`, synthesize the reference."""
    with TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        for source in SOURCES + [REFERENCE] * bool(weight_bits):
            shutil.copy(source, directory)
        (directory / "top.v").write_text(generate_top_module(design, bool(weight_bits)))
        script = (
            f"read_verilog -DWEIGHT_BITS={weight_bits} top.v {' '.join(s.name for s in SOURCES)}; "
            "synth_intel -family cycloneive -top top -run :check; tee -q -o stat.json stat -json"
        )
        subprocess.run(["yosys", "-qq", "-p", script], cwd=directory, check=True)
        cells = Counter(
            json.loads((directory / "stat.json").read_text())["design"]["num_cells_by_type"]
        )
    registers = cells.pop("dffeas")
    return cells.total(), registers


if __name__ == "__main__":
    for nodes in map(int, sys.argv[1:]):
        paper = preset_design("paper", nodes=nodes)
        shift_add, reference = count_cells(paper), count_cells(paper, 16)
        print(
            f"{nodes} neurons, (tables, registers): paper {shift_add}, reference {reference}, "
            f"{1 - shift_add[0] / reference[0]:.1%} fewer tables",
            flush=True,
        )
