"""Mutation tests: the RTL tests detect a mutation in every module."""

import pytest

from rclab_hw import Device
from rclab_hw.errors import LinkError
from rclab_hw.transport.base import Url
from rclab_hw.transport.rtl import RtlTransport
from tests.gateware import test_commands, test_recovery
from tests.gateware.support import (
    MODULES,
    REAL_DELAY_LINE_PHYSICS,
    TINY,
    exchange_bytes,
    generate_commands,
    get_model_reply,
    open_rtl_board,
    write_inverter_delay_line,
    write_patched_module,
)
from tests.reservoirs.boolean import series_support
from tests.reservoirs.boolean.test_series_rtl import assert_rtl_matches_emulator
from tests.reservoirs.ring.support import create_random_design
from tests.reservoirs.ring.test_rtl import assert_bit_exact

RING = create_random_design(
    0, nodes=7, inputs=2, outputs=2, bits=16, multipliers=8, loadable=True, r=0.75, v=1.5
)
SERIES = series_support.create_random_series_design(0, nodes=11, inputs=1, outputs=1)
HALVED_CLOCK = "reg half = 0; always @(posedge oscillator) half <= !half; assign clk_50mhz = half;"
MUTATIONS = {
    "adder_level": ("{term[TERM_BITS-1], term}", "{1'b0, term}"),
    "board_clock": ("assign clk_50mhz = oscillator;", HALVED_CLOCK),
    "board_reset": ("if (!key_n_sync) cycle_count <= 0;", "if (0) cycle_count <= 0;"),
    "boolean_core": ("length > READOUT_LENGTH", "length < READOUT_LENGTH"),
    "boolean_inputs": ("if (acquire) read_bank <= write_bank;", ""),
    "boolean_network": ("SOURCES[16*(i*K+j)+:16]", "SOURCES[16*(i*K)+:16]"),
    "boolean_node": ("16'hFC00", "16'hFCFC"),
    "boolean_readout": ("{SUM_BITS - 8{weight[7]}}", "{SUM_BITS - 8{1'b0}}"),
    "boolean_records": ("if (acquire) write_bank <= !read_bank;", ""),
    "boolean_sequencer": ("<= step_valid[3];", "<= step_valid[2];"),
    "boolean_series_comparators": ("(digit_ge[1] && digit_ge[0])", "digit_ge[1]"),
    "boolean_series_core": (".clear_history(clear || rst)", ".clear_history(rst)"),
    "boolean_series_readout": ("{sum[SUM_BITS-1]}", "{1'b0}"),
    "boolean_series_record": ("if (!running) row_count <= 0;", "if (0) row_count <= 0;"),
    "boolean_series_samples": ("history_wr_ptr - history_count[PTR_BITS-1:0]", "history_wr_ptr"),
    "boolean_weights": ("weights & ~byte_mask", "weights"),
    "byte_fifo": ("if (advance) out_valid <= rd_enable;", "out_valid <= rd_enable;"),
    "byte_tally": ("count + 1'b1", "count + data[0]"),
    "command_fsm": ("if (~&address) address", "address"),
    "config_registers": ("else if (write)", "else if (write && !address[0])"),
    "crc32": ("32'hEDB88320", "32'hEDB88321"),
    "delay_line": ("tap[2*PAIRS];", "tap[2*PAIRS-2];"),
    "host_link": (".out_ready(rx_ready || rst)", ".out_ready(1'b1)"),
    "link_async": ("state == WRITE_1;", "state == WRITE_1 || state == WRITE_2;"),
    "link_sync": ("!last_wr_n && !last_txe_n", "!last_wr_n"),
    "link_uart": ("transmitter_ready && !rts_n_sync", "transmitter_ready"),
    "logic_cell": (".datac(in[2]), .datad(in[3])", ".datac(in[3]), .datad(in[2])"),
    "pll_200mhz": (".clk0_multiply_by(4)", ".clk0_multiply_by(5)"),
    "ram": ("if (read) read_data", "read_data"),
    "rclab_top": (".data(rx_data)", ".data(tx_data)"),
    "ring_core": (".clear(clear || rst)", ".clear(rst)"),
    "ring_dot_product": ("$signed(weights[32*i+:18])", "weights[32*i+:18]"),
    "ring_feedback": ("sign_bit ? -gain : gain", "gain"),
    "ring_loop": ("slot == 0 && !priming", "slot == 0"),
    "ring_neuron": ("(shift || in_range)", "1"),
    "ring_readout": ("DROPPED_BITS = 14", "DROPPED_BITS = 13"),
    "ring_record": ("end_of_step || column == LAST_COLUMN", "end_of_step"),
    "ring_reservoir": ("(i+NODES-1)%NODES", "(i+1)%NODES"),
    "ring_samples": ("{data, shift_register}", "{shift_register, data}"),
    "ring_smooth": ("i = BITS / 2;", "i = BITS / 2 + 1;"),
    "ring_slot_mux": ("if (slot[t]) slice", "slice"),
    "ring_multiply": ("wide >>> weight[2:0]", "wide >> weight[2:0]"),
    "status_leds": ("current_events | events", "current_events"),
    "synchroniser": ("out <= metastable", "out <= in"),
    "uart_receiver": ("{level, data[7:1]}", "{data[6:0], level}"),
    "uart_transmitter": ("{1'b1, data}", "{1'b0, data}"),
}
EXTRA_MUTATIONS = [
    ("command_fsm", ("BUILD_LAST_INDEX[2:0] - index[2:0]", "index[2:0]")),
    ("command_fsm", ("if (set_length && length_is_valid)", "if (1)")),
    ("ring_core", (".shift(shift)", ".shift(1'b0)")),
    ("ring_core", ("!rst && !payload_write &&", "!rst &&")),
    ("ring_neuron", ("shift ? shifted_in[BITS-1] : negative", "negative")),
    ("ring_reservoir", ("i == 0 ? word", "i == 1 ? word")),
]


def test_every_module_has_mutation():
    assert set(MUTATIONS) == set(MODULES)


@pytest.mark.parametrize(("module", "mutation"), [*MUTATIONS.items(), *EXTRA_MUTATIONS])
def test_mutation_is_detected(tmp_path, module, mutation):
    def run_checks(*changes):
        if module == "delay_line":
            patch, physics = write_inverter_delay_line(tmp_path, *changes), REAL_DELAY_LINE_PHYSICS
        else:
            patch, physics = write_patched_module(tmp_path, module, *changes), ""
        if module.startswith("boolean_series_"):
            assert_rtl_matches_emulator(SERIES, [patch])
        elif module.startswith("ring_") or module == "adder_level":
            ring = RING.replace(activation="smooth") if module == "ring_smooth" else RING
            with Device(
                RtlTransport(Url.from_string("rtl://?link=sync"), ring, [patch]), ring
            ) as device:
                assert_bit_exact(device, ring, 20)
        elif module == "status_leds":
            test_commands.test_leds_show_activity_and_faults(tmp_path, [patch])
        elif module == "boolean_records":
            test_commands.test_program_and_acquire_overlap_reply(tmp_path, [patch])
        elif module == "board_reset":
            test_recovery.test_key0_restores_built_configuration("sync", [patch])
        else:
            needs_uart = "uart" in module or module == "board_clock"
            link = "uart" if needs_uart else "async" if "async" in module else "sync"
            request = generate_commands(TINY, 1, 20 if link == "uart" else 200)
            with open_rtl_board(TINY, f"link={link}&stalls=0.05&{physics}", [patch]) as transport:
                assert exchange_bytes(transport, request) == get_model_reply(TINY, request, physics)

    write_patched_module(
        tmp_path, module, mutation
    )  # A mutation that no longer applies must not pass.
    run_checks()
    with pytest.raises((AssertionError, LinkError)):
        run_checks(mutation)
