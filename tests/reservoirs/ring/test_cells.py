import subprocess

from rclab_hw.boards.de2_115 import DE2_115
from rclab_hw.quartus.synthesis import synthesise
from rclab_hw.reservoirs.ring.presets import preset_design
from tests.reservoirs.ring.cell_counts import REFERENCE, count_cells

BENCH = """
module bench;
  reg signed [15:0] weight, word;
  wire signed [18:0] product;
  wire signed [31:0] exact = weight * word;
  integer match_count = 0;
  ring_multiply reference (weight, word, product);
  initial begin
    repeat (2000) begin
      {weight, word} = $random;
      #1 match_count = match_count + (product == exact >>> 14);
    end
    $display("%0d", match_count);
  end
endmodule
"""


def test_reference_multiplier_is_exact(tmp_path):
    (tmp_path / "bench.v").write_text(BENCH)
    subprocess.run(["iverilog", "-DWEIGHT_BITS=16", "bench.v", REFERENCE], cwd=tmp_path, check=True)
    assert subprocess.check_output(["vvp", "a.out"], cwd=tmp_path).split() == [b"2000"]


def test_shift_add_reservoir_saves_86_percent_of_cells():
    design = preset_design("paper", nodes=6)
    (shift_add, _), (reference, _) = count_cells(design), count_cells(design, weight_bits=16)
    assert shift_add <= 0.14 * reference


def test_synthesis_maps_record_buffers_to_ram():
    design = preset_design("paper", nodes=5, multipliers=2)
    synthesized, expected = synthesise(design), DE2_115.estimate(design)
    assert 5 <= synthesized.ram_blocks <= expected.ram_blocks + 2
    assert synthesized.registers < expected.cells


def test_300_node_ring_fits_de2_115():
    assert DE2_115.validate_fit(preset_design("paper", nodes=300)).multipliers == 150
