"""The proofs of docs/proofs.md hold, are not vacuous, and fail on mutated Verilog."""

from dataclasses import replace

import pytest

from rclab_hw.reservoirs.ring.gateware import Gateware
from rclab_hw.reservoirs.ring.presets import preset_design
from tests.gateware.sby import Proof

# Put a pad on each data pin, as synthesis does.
PADS = """read_verilog -formal -overwrite pad.v
proc; tribuf; flatten *host_link*; opt_clean; simplemap t:$tribuf
iopadmap -bits -tinoutpad pad enable:in:out:pin *host_link*"""
COMMANDS = Proof("commands", "command_fsm", {"MAX_LENGTH": 1000, "HAS_READOUT": 1})


def create_bus_proof(link):
    return Proof("bus", "bus", {"LINK": int.from_bytes(link.encode())}, True, PADS)


def create_neuron_proof(design):
    """Any neuron of this design, with the width of sum that its build gets."""
    built = Gateware(design).get_parameters()
    shared = {name: built[name] for name in ("INPUTS", "BITS", "SUM_BITS", "SMOOTH", "LOADABLE")}
    r_and_v = int.from_bytes(design.pack_weights()[:4], "little")
    max_bias = max(map(abs, design.biases))
    return Proof("neuron", "neuron", shared | {"R_AND_V": r_and_v, "MAX_BIAS": max_bias})


PROOFS = {
    "queue": Proof("queue", "byte_fifo", {"BITS": 5}, multiclock=True),
    "commands": COMMANDS,
    "recovery": replace(COMMANDS, directory="recovery", search_from=4095),
    "async": create_bus_proof("async"),
    "sync": create_bus_proof("sync"),
    "uart": create_bus_proof("uart"),
    "sync order": Proof("sync_order", "sync_order"),
    "handshake": Proof("handshake", "boolean_core", {"CLEAR_CYCLES": 3}, multiclock=True),
    "series handshake": Proof(
        "handshake", "boolean_series_core", {"CLEAR_CYCLES": 3, "STEPS": 256}, multiclock=True
    ),
    "default ring": create_neuron_proof(preset_design()),
    "paper's ring": create_neuron_proof(preset_design("paper")),
    "loadable ring": create_neuron_proof(preset_design(loadable=True)),
    "smooth ring": create_neuron_proof(
        preset_design(loadable=True, inputs=3, bits=12, activation="smooth")
    ),
}
MUTATIONS = [
    ("queue", "byte_fifo", "if (advance) out_valid <= rd_enable;", "out_valid <= rd_enable;"),
    ("queue", "byte_fifo", "count ^ (count >> 1)", "count ^ (count >> 2)"),
    ("commands", "command_fsm", "state == IDLE ||", "state == IDLE || state == SEND ||"),
    ("recovery", "command_fsm", " || &address[11:0]", ""),
    ("async", "link_async", "if (!bus_drive) begin", "begin"),
    ("sync", "link_sync", "bus_drive    <= can_write;", "bus_drive <= 1;"),
    ("sync", "link_sync", "bus_drive    <= can_write;", "bus_drive <= 0;"),
    ("sync order", "link_sync", "!sending || txe_n;", "!sending;"),
    ("sync order", "link_sync", "!last_rd_n && !last_rxf_n", "!rd_n && !last_rxf_n"),
    ("uart", "host_link", "[2]), .cts_n(ft_data[3])", "[3]), .cts_n(ft_data[2])"),
    ("handshake", "boolean_core", "!finished_sync && locked_sync", "!finished_sync"),
    ("handshake", "boolean_sequencer", "running && (finished ||", "(finished ||"),
    ("series handshake", "boolean_series_core", "<= running && states", "<= finished || states"),
    ("loadable ring", "neuron", ".SUM_BITS(SUM_BITS)", ".SUM_BITS(SUM_BITS - 1)"),
    ("loadable ring", "ring_neuron", "{bias[BITS-1]}", "{1'b0}"),
]


@pytest.mark.parametrize("name", PROOFS)
def test_properties_are_proved(tmp_path, name):
    assert PROOFS[name].is_proved(tmp_path)


@pytest.mark.parametrize("name", PROOFS)
def test_cover_is_reachable(tmp_path, name):
    assert PROOFS[name].is_covered(tmp_path)


@pytest.mark.parametrize(("name", "module", "old", "new"), MUTATIONS)
def test_mutation_is_refuted(tmp_path, name, module, old, new):
    assert PROOFS[name].is_refuted(tmp_path, module, old, new)
