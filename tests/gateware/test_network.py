"""The Verilog network in Icarus and the software model are two simulators of the same physics."""

import numpy as np
import pytest

from rclab_hw.device import protocol
from rclab_hw.reservoirs.boolean.networks import (
    custom_network,
    random_network,
    with_random_tables,
    xor_network,
)
from tests.gateware.support import (
    REAL_DELAY_LINE_PHYSICS,
    TINY,
    encode_acquisitions,
    exchange_bytes,
    generate_random_inputs,
    get_model_reply,
    open_rtl_board,
    write_inverter_delay_line,
    write_probe,
)

PHYSICS = [
    "",
    "placement=3&spread_ns=1.5",
    "response_ns=0.1&min_pulse_ns=0.1",
    "response_ns=1.5&min_pulse_ns=1.4",
    "response_ns=0.9&min_pulse_ns=0.5&link_delay_ns=7",
]


def assert_same_records(design, physics="", patches=(), setup=b"", count=3):
    request = setup + encode_acquisitions(generate_random_inputs(design, count))
    with open_rtl_board(design, f"link=sync&{physics}", patches) as transport:
        records = exchange_bytes(transport, request)
    assert records == get_model_reply(design, request, physics)
    assert len(set(records)) > 1


def generate_network(seed, loadable):
    """Any wiring, tables and link lengths, with a word size that is seldom whole bytes."""
    rng = np.random.default_rng(seed)
    nodes, k = int(rng.integers(3, 40)), 1 + seed % 4
    return custom_network(
        rng.integers(nodes, size=(nodes, k)),
        rng.integers(2, size=(nodes, 2**k)),
        rng.integers(1, rng.choice([5, 30]), size=(nodes, k)),
        loadable=loadable,
        samples=int(rng.integers(30, 80)),
        encoding={"size": int(rng.integers(3, 12))},
    )


@pytest.mark.parametrize("loadable", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_random_networks_match_model(seed, loadable):
    assert_same_records(generate_network(seed, loadable), PHYSICS[seed % len(PHYSICS)])


@pytest.mark.parametrize("loadable", [False, True])
@pytest.mark.parametrize(("k", "p"), [(2, 0.688), (4, 0.5)])
def test_paper_networks_match_model(k, p, loadable):
    assert_same_records(random_network(64, k, p, loadable=loadable), count=2)


def test_chaotic_xor_network_matches_model():
    assert_same_records(xor_network(24, 4, samples=100))


def test_loadable_build_runs_tables_of_every_k():
    built = random_network(16, loadable=True, samples=40)
    inputs = generate_random_inputs(built, 2)
    with open_rtl_board(built, "link=sync") as transport:
        for k in (1, 2, 3, 4):
            design = with_random_tables(built, k, 0.45, seed=k)
            load, _ = protocol.encode_configuration(design.get_configuration())
            assert exchange_bytes(transport, load + encode_acquisitions(inputs)) == get_model_reply(
                design, encode_acquisitions(inputs)
            )


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_record_lengths_near_input_length_match_model(length):
    assert_same_records(TINY, setup=protocol.encode_set_length(length))


def test_smallest_design_matches_model():
    design = custom_network([[0]], [0b10], samples=1, encoding={"size": 1})
    assert_same_records(design, count=9)


def test_longest_payload_matches_model():
    encoding = {"size": 64, "thresholds": [128] * 8}
    assert_same_records(xor_network(8, samples=4100, encoding=encoding), count=1)


def test_clear_drains_longest_delay_line():
    # Constant ones fill the lines, and only an acquire straight after another could see them.
    design = custom_network([[1], [0]], [0b11, 0b10], 200, samples=200, encoding={"size": 1})
    physics = "link_delay_ns=50&spread_ns=5&response_ns=5"
    assert_same_records(design, physics, setup=b"\x08\x00\x01\x01")


def test_inverter_chains_match_delay_model(tmp_path):
    design = xor_network(9, samples=30).replace(delay_pairs=[[20 + n, 7] for n in range(9)])
    assert_same_records(design, REAL_DELAY_LINE_PHYSICS, [write_inverter_delay_line(tmp_path)])


def test_free_running_pll_gives_same_records(tmp_path):
    assert_same_records(TINY, patches=[write_probe(tmp_path, "defparam bench.PAUSE_PLL = 0;")])
