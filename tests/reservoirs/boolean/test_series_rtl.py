"""Compares the RTL of the Boolean series core with its emulator."""

import numpy as np
import pytest

import rclab_hw
from rclab_hw import Device, connect
from rclab_hw.boards.de2_115 import DE2_115
from rclab_hw.device.protocol import Section
from rclab_hw.quartus.synthesis import synthesise
from rclab_hw.verilog import LinkSettings
from tests.gateware.support import open_rtl_board, write_probe
from tests.reservoirs.boolean.series_support import (
    create_random_series_design,
    generate_series_inputs,
    run_command_sequence,
)

OUTPUT_INTERVAL_PROBE = """
  real last_ps = 0;
  always @(posedge bench.board.core.fast_clk)
    if (bench.board.core.on_chip.record.store) begin
      if (last_ps) $display("gap %0d", $realtime - last_ps);
      last_ps = $realtime;
    end
"""


def assert_rtl_matches_emulator(design, patches=()):
    with connect("mock://?jitter_ns=0", design) as model:
        expected = run_command_sequence(model)
    with (
        open_rtl_board(design, "link=sync&stalls=0.05", patches) as transport,
        Device(transport, design) as device,
    ):
        assert run_command_sequence(device) == expected
        assert device.counters.faults == 0


@pytest.mark.parametrize("seed", range(6))
def test_random_designs_are_bit_exact(seed):
    assert_rtl_matches_emulator(create_random_series_design(seed))


@pytest.mark.parametrize("fields", [{"nodes": 1, "outputs": 1}, {"nodes": 16, "inputs": 16}])
def test_boundary_size_designs_are_bit_exact(fields):
    assert_rtl_matches_emulator(create_random_series_design(0, **fields))


def test_longest_block_produces_one_output_every_5_ns(tmp_path):
    design = rclab_hw.design("boolean", "series", nodes=12)
    inputs = generate_series_inputs(design, 256)
    readout = {Section.INTERCEPTS: bytes(4), Section.WEIGHTS: np.ones(12, "<i4").tobytes()}
    with (
        open_rtl_board(
            design, "link=sync", [write_probe(tmp_path, OUTPUT_INTERVAL_PROBE)]
        ) as transport,
        Device(transport, design) as device,
    ):
        device.load(readout=readout)
        outputs = device.record(inputs, predict=True)
        assert transport.messages == 255 * ["gap 5000"]
    with connect("mock://?jitter_ns=0", design) as model:
        assert outputs[:, 0].tolist() == np.bitwise_count(model.record(inputs)).sum(1).tolist()


def test_synthesis_keeps_delay_cells_and_matches_estimate():
    design = rclab_hw.design("boolean", "series", nodes=10)
    mapped, estimated = synthesise(design, LinkSettings()), DE2_115.estimate(design)
    assert mapped.kept_cells == 2 * 10 + 2 * np.sum(design.delay_pairs)
    assert mapped.ram_blocks == estimated.ram_blocks
    assert mapped.tables <= estimated.cells <= 1.2 * mapped.max_cells
