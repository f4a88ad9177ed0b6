"""The bit-parallel model against an event-driven solver of Boolean delay equations.

tests/gateware compares it with the Verilog in Icarus as well.
"""

import heapq
import zlib
from bisect import bisect_right

import numpy as np
import pytest
from scipy.stats import norm

import rclab_hw
from rclab_hw.arrays import pack_bits, unpack_bits
from rclab_hw.reservoirs.boolean.model import NetworkModel
from rclab_hw.reservoirs.boolean.networks import custom_network, random_network
from rclab_hw.reservoirs.boolean.physics import Physics


def simulate_event_driven(design, timing, words, samples):
    """Store each node's transition times, and evaluate a node only when it can switch."""
    edges = [[] for _ in range(design.nodes)]
    raw = [table & 1 for table in design.tables]
    filtered, raw_since = list(raw), [-1000] * design.nodes
    lag = timing.link_ticks + timing.response_ticks - timing.min_pulse_ticks
    event_queue = [(50 * w, node) for w in range(len(words) + 1) for node in range(design.nodes)]

    def get_level(node, tick):
        return bisect_right(edges[node], tick) % 2

    while event_queue and event_queue[0][0] < 50 * samples:
        tick, node = heapq.heappop(event_queue)
        if tick - raw_since[node] >= timing.min_pulse_ticks:
            filtered[node] = raw[node]
        row = sum(
            get_level(s, tick - lag[node, i]) << i for i, s in enumerate(design.sources[node])
        )
        if design.tables[node] >> row & 1 != raw[node]:
            raw[node], raw_since[node] = 1 - raw[node], tick
            heapq.heappush(event_queue, (tick + timing.min_pulse_ticks, node))
        injected = tick // 50 < len(words) and words[tick // 50][node]
        if (filtered[node] or injected) != get_level(node, tick):
            edges[node].append(tick)
            for target, link in np.argwhere(np.array(design.sources) == node):
                heapq.heappush(event_queue, (tick + lag[target, link], target))
    return [[get_level(node, 50 * s + 49) for node in range(design.nodes)] for s in range(samples)]


def simulate_model(design, physics, bits, samples, seed=0, first_record=0):
    model = NetworkModel(np.array(design.sources), physics.compute_timing(design), seed)
    states = model.run(np.array(design.tables), pack_bits(bits), samples, first_record)
    return unpack_bits(states, design.nodes)


@pytest.mark.parametrize("seed", range(30))
def test_model_matches_event_driven_solver(seed):
    rng = np.random.default_rng(seed)
    nodes, k = (70 if seed == 0 else rng.integers(2, 12)), rng.integers(1, 5)
    design = custom_network(
        rng.integers(nodes, size=(nodes, k)),
        rng.integers(2, size=(nodes, 2**k)),
        rng.integers(rng.choice([1, 3, 8, 20]), 30, size=(nodes, k)),
        loadable=bool(seed % 2),
    )
    pulse_ns = rng.integers(1, 15) / 10
    physics = Physics(jitter_ns=0, min_pulse_ns=pulse_ns, response_ns=pulse_ns + seed % 3 / 10)
    bits = rng.random((2, 3, nodes)) < 0.5
    expected = [
        simulate_event_driven(design, physics.compute_timing(design), words, 30) for words in bits
    ]
    assert simulate_model(design, physics, bits, 30).tolist() == expected


def test_loop_period_equals_link_delay_plus_response():
    loop = custom_network([[0]], [[0, 1]])
    states = simulate_model(loop, Physics(jitter_ns=0, spread_ns=0), [[[1]]], 30)[0, :, 0]
    assert states.tolist() == [(5 * (k + 1) - 0.05) % 13.1 < 5 for k in range(30)]


@pytest.mark.parametrize("jitter_ns", [0.03, 0.1, 0.3])
def test_edge_jitter_accumulates_per_link(jitter_ns):
    chain = custom_network([[max(n - 1, 0)] for n in range(101)], [[0, 0]] + [[0, 1]] * 100)
    physics = Physics(jitter_ns=jitter_ns, spread_ns=0, link_delay_ns=12.7)
    bits = np.zeros((1000, 8, 101), bool)
    bits[:, :, 0] = True
    # Each rising edge is 13 ns after its predecessor's. Count how often it misses a sample.
    states = simulate_model(chain, physics, bits, 275)
    margins_ns = np.array([(4.95 - 13 * n) % 5 for n in range(101)])
    samples = [int((13 * n + margins_ns[n]) // 5) for n in range(101)]
    late = 1 - states[:, samples, range(101)].mean(axis=0)
    expected = norm.sf(margins_ns[20:], scale=jitter_ns * np.sqrt(np.arange(20, 101)))
    assert late[20:].sum() == pytest.approx(expected.sum(), rel=0.15, abs=0.01)


def test_records_do_not_depend_on_batching_or_threads(monkeypatch):
    design, physics = random_network(20, 4, 0.5), Physics()
    bits = np.random.default_rng(0).random((200, 2, 20)) < 0.5
    expected = simulate_model(design, physics, bits, 80)
    parts = [
        simulate_model(design, physics, bits[a:b], 80, 0, a)
        for a, b in [(0, 1), (1, 70), (70, 200)]
    ]
    assert np.array_equal(np.concatenate(parts), expected)
    for threads in (1, 5):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        assert np.array_equal(simulate_model(design, physics, bits, 80), expected)
    assert not np.array_equal(simulate_model(design, physics, bits, 80, seed=1), expected)


@pytest.mark.parametrize(
    ("k", "crc32"), [(1, 0xF8C1E943), (2, 0xE151413B), (3, 0x4E1F93D4), (4, 0x83F90035)]
)
def test_seeded_jitter_matches_first_release(k, crc32):
    inputs = np.random.default_rng(0).integers(256, size=(150, 4, 9), dtype=np.uint8)
    design = random_network(70, k, 0.5, samples=40)
    with rclab_hw.connect("mock://?seed=3&jitter_ns=0.2", design) as device:
        assert zlib.crc32(device.record(inputs)) == crc32


def test_default_link_delays_match_paper():
    delays_ns = Physics().compute_timing(random_network(2000, 4, 0.5)).link_ticks / 10
    assert (delays_ns.mean(), delays_ns.std()) == pytest.approx((12.8, 0.5), abs=0.02)
