"""The synthesised and post-processed ECP5 netlist behaves like the RTL."""

import numpy as np
import pytest

from rclab_hw import Device
from rclab_hw.reservoirs.boolean.networks import custom_network
from rclab_hw.transport import rtl
from tests.boards.gate_level import synthesise_netlist, write_patches
from tests.contract.reservoirs import RESERVOIRS
from tests.contract.test_contract import *  # noqa: F403
from tests.gateware.support import (
    encode_acquisitions,
    exchange_bytes,
    generate_random_inputs,
    get_model_reply,
    open_rtl_board,
    write_probe,
)
from tests.reservoirs.boolean.series_support import create_random_series_design


@pytest.fixture(scope="module")
def reservoir():
    return RESERVOIRS["ring"]


@pytest.fixture(scope="module")
def url(reservoir, tmp_path_factory):
    design, directory = reservoir.design, tmp_path_factory.mktemp("ring")
    gates = write_patches(
        synthesise_netlist(design, directory, "async", design.compute_simulated_build_id({})),
        directory,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            rtl, "open_transport", lambda url, design: rtl.RtlTransport(url, design, gates)
        )
        yield "rtl://"


@pytest.fixture
def scale():
    return 1


def test_deep_input_passes_ram_output_register_and_register_copies(tmp_path):
    # Tables of zeros leave only the input in the record, whatever the delays.
    design = custom_network([[0]] * 72, [0] * 72, 1, samples=60, encoding={"size": 64})
    netlist = synthesise_netlist(design, tmp_path, "async")
    assert any(cell["parameters"].get("REGMODE_B") == "OUTREG" for cell in netlist.cells.values())
    assert any(".copy" in name for name in netlist.cells)
    (words,) = inputs = generate_random_inputs(design, 1)
    with open_rtl_board(design, patches=write_patches(netlist, tmp_path)) as transport:
        assert exchange_bytes(transport, encode_acquisitions(inputs)) == words.tobytes().ljust(
            60 * 9, b"\0"
        )


def test_series_history_is_replayed_from_block_ram(tmp_path):
    # From tables, they would not come in time for 200 MHz.
    design = create_random_series_design(
        0, nodes=1, inputs=1, outputs=0, loadable=False, senses=[1], tables=[0]
    )
    netlist = synthesise_netlist(design, tmp_path, "async")
    (history,) = (cell for name, cell in netlist.cells.items() if "history" in name.split("."))
    assert history["parameters"]["REGMODE_B"] == "OUTREG"

    def format_nets(*ports):
        return ", ".join(f"bench.board.n{history['connections'][port][0]}" for port in ports)

    sample = format_nets(*(f"DIA{bit}" for bit in reversed(range(16))))
    monitor = write_probe(
        tmp_path, f'always @(negedge {format_nets("CLKA")}) $display("%0d", {{{sample}}});'
    )
    samples = np.arange(70, dtype="<i2")[:, None] * 401 + 1
    with (
        open_rtl_board(design, patches=[*write_patches(netlist, tmp_path), monitor]) as transport,
        Device(transport, design) as device,
    ):
        device.record(samples[:67])
        transport.messages.clear()
        device.record(samples[67:])
    assert " ".join(map(str, samples[3:, 0])) in " ".join(transport.messages)


def test_uart_build_drives_only_rxd_and_cts(reservoir, tmp_path):
    netlist = synthesise_netlist(reservoir.design, tmp_path, "uart")
    pads = [cell["connections"] for cell in netlist.cells.values() if cell["type"] == "TRELLIS_IO"]
    driven_nets = {pad["B"][0] for pad in pads if "I" in pad and pad.get("T") != ["1"]}
    driven = {
        (name, bit)
        for name, port in netlist.ports.items()
        for bit, net in enumerate(port["bits"])
        if net in driven_nets and name != "LED"
    }
    assert driven == {("FT_DATA", 1), ("FT_DATA", 3)}  # RXD and CTS#


def test_sync_netlist_with_pad_registers_matches_model(tmp_path):
    design = custom_network([[0]] * 8, [0] * 8, 1, samples=12, encoding={"size": 8})
    netlist = synthesise_netlist(design, tmp_path, "sync")
    assert sum("syn_useioff" in cell["attributes"] for cell in netlist.cells.values()) == 19
    request = (b"\x45\x28" + bytes(range(0, 240, 6)) + b"\x49") * 3  # Echo and identify.
    with open_rtl_board(
        design, "link=sync&stalls=0.1&burst=7", write_patches(netlist, tmp_path)
    ) as transport:
        assert exchange_bytes(transport, request) == get_model_reply(design, request)
