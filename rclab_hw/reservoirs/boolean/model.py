"""The continuous-time model of an unclocked network, resolved to 0.1 ns.

For node i at tick t, with all x = 0 before the record starts:

    raw(t) = table(x[source](t - link delay - jitter), ...)
    y(t)   = raw, once raw has been stable for the shortest pulse; it lags by the response time
    x(t)   = y(t) or input(t)

A 64-bit word holds a window of one node's waveform, one bit per tick, with the newest tick in the
highest bit. No link is shorter than a window, so each window depends only on earlier ones: a delay
is a shift, a table is a few bitwise operations, and the pulse filter's state is an adder's carry
chain. Records run in parallel in SIMD lanes, and the cost is independent of the network's activity.
"""

from math import ceil

import numpy as np
from numpy import uint64 as u64

from rclab_hw.arrays import Bytes, Ints, Words, pack_words
from rclab_hw.reservoirs.boolean.design import MAX_K, SAMPLE_PERIOD_NS
from rclab_hw.reservoirs.boolean.physics import TICK_NS, Timing
from rclab_hw.reservoirs.boolean.vectors import (
    LANES,
    Vector,
    allocate_vectors,
    broadcast_word,
    load,
    store_vector,
)
from rclab_hw.support.kernels import compile_kernel, get_thread_count, run_in_parallel
from rclab_hw.support.rows import iterate_slices

SAMPLE_TICKS = round(SAMPLE_PERIOD_NS / TICK_NS)
_JITTER_DRAWS = 1 << 16
_BATCH = 64
"""This many consecutive records use adjacent jitter values, which one vector load fetches."""


class NetworkModel:
    """Simulates records of one placed network."""

    def __init__(self, sources: Ints, timing: Timing, seed: int) -> None:
        self._sources, self._timing = sources, timing
        # The filter delays by the minimum pulse width; the rest of the response is pure delay.
        delays = timing.link_ticks + timing.response_ticks - timing.min_pulse_ticks
        max_jitter = min(ceil(4 * timing.jitter_ticks), int(delays.min()) - 1)
        self._min_delays = delays - max_jitter
        max_window = min(int(self._min_delays.min()), 64 - 2 * max_jitter)
        self._window_ticks = max(n for n in range(1, max_window + 1) if SAMPLE_TICKS % n == 0)

        # A difference of Poisson draws has the exact variance even when that is below one tick.
        rng = np.random.default_rng(seed)
        positive_draws, negative_draws = rng.poisson(
            timing.jitter_ticks**2 / 2, (2, _JITTER_DRAWS + _BATCH)
        )
        jitter = (
            np.clip(positive_draws - negative_draws, -max_jitter, max_jitter) + max_jitter
        ).astype(np.uint8)
        self._jitter = np.pad(jitter, (0, LANES))  # Unused lanes also load a value.
        self._key = rng.integers(1 << 63, dtype=u64)

    def run(self, tables: Ints, inputs: Bytes, samples: int, first_record: int = 0) -> Bytes:
        """Return packed states (records, samples, bytes) for inputs (records, words, bytes).

        A record's jitter depends only on the seed and its index, counted from `first_record`.
        """
        words, timing = pack_words(inputs), self._timing
        states = np.empty((len(words), samples, words.shape[2]), u64)
        links = _find_used_links(tables, self._sources.shape[1])

        def run_batch(batch: slice) -> None:
            _simulate_records(
                words[batch], states[batch], first_record + batch.start,
                self._sources, tables, links, self._min_delays,
                timing.lag_ticks, timing.start_ticks,
                self._window_ticks, timing.min_pulse_ticks, self._jitter, self._key,
            )  # fmt: skip

        batch_size = LANES * max(1, ceil(len(words) / (LANES * get_thread_count())))
        run_in_parallel(run_batch, iterate_slices(range(len(words)), batch_size))
        return np.ascontiguousarray(states.view(np.uint8)[..., : inputs.shape[2]])


def _find_used_links(tables: Ints, k: int) -> Bytes:
    """Return [node][input]: whether the table depends on that input, for all MAX_K inputs."""
    rows, links = np.arange(1 << k), np.zeros((len(tables), MAX_K), np.uint8)
    outputs = tables[:, None] >> rows & 1
    for link in range(k):
        links[:, link] = (outputs != outputs[:, rows ^ 1 << link]).any(axis=1)
    return links


@compile_kernel
def _simulate_records(
    inputs: Words, states: Words, first_record: int,
    sources: Ints, tables: Ints, links: Bytes, min_delays: Ints, lag_ticks: Ints, start_ticks: Ints,
    window: int, min_pulse: int, jitter: Bytes, key: np.uint64,
) -> None:  # fmt: skip
    node_count, depth, bit_offset = len(sources), min_delays.max() // window + 2, 64 - window
    window_mask = ~u64(0) << u64(bit_offset)
    delay_steps, delay_ticks = min_delays // window, min_delays % window
    # history[step % depth] holds each node's last 64 ticks at the end of that step.
    history = allocate_vectors(depth * node_count).reshape(depth, node_count, LANES)
    # The last 64 ticks of each table's output, and the last tick of each pulse filter's output.
    lut_outputs, filter_state = allocate_vectors(node_count), allocate_vectors(node_count)
    injected_bits, sampled_bits = (
        allocate_vectors(states.shape[2]),
        allocate_vectors(states.shape[2]),
    )

    def read_link(
        node: int, link: int, history_index: int, random_bits: np.uint64, first_lane: int
    ) -> Vector:
        """Return the link's delayed window, in the highest bits."""
        if not links[node, link]:
            return broadcast_word(0)
        source, ticks = sources[node, link], delay_ticks[node, link]
        # A negative index wraps around the ring buffer.
        step = history_index - delay_steps[node, link]
        newer_word, older_word = load(history[step, source]), load(history[step - 1, source])
        jitter_index = np.int64(random_bits >> u64(16 * link)) % _JITTER_DRAWS + first_lane
        return (newer_word << ticks | older_word >> (window - ticks)) << load(jitter[jitter_index:])

    def evaluate_table(
        node: int, history_index: int, random_bits: np.uint64, first_lane: int
    ) -> Vector:
        table = tables[node]
        a, b = (
            read_link(node, 0, history_index, random_bits, first_lane),
            read_link(node, 1, history_index, random_bits, first_lane),
        )
        output = _evaluate_two_inputs(table, a, b)
        if links[node, 2] or links[node, 3]:
            c = read_link(node, 2, history_index, random_bits, first_lane)
            output = _select_bits(c, output, _evaluate_two_inputs(table >> 4, a, b))
            if links[node, 3]:
                upper_output = _select_bits(
                    c,
                    _evaluate_two_inputs(table >> 8, a, b),
                    _evaluate_two_inputs(table >> 12, a, b),
                )
                output = _select_bits(
                    read_link(node, 3, history_index, random_bits, first_lane), output, upper_output
                )
        return output

    start = 0
    while start < len(inputs):
        batch, first_lane = divmod(first_record + start, _BATCH)
        lane_count = min(LANES, _BATCH - first_lane, len(inputs) - start)
        history[:], history_index = 0, 0
        for node in range(node_count):
            store_vector(lut_outputs[node], _broadcast_row(tables[node], 0))
            store_vector(filter_state[node], broadcast_word(tables[node] & 1))

        for sample in range(states.shape[1]):
            if sample < inputs.shape[1]:
                for lane in range(lane_count):
                    for word in range(len(injected_bits)):
                        injected_bits[word, lane] = inputs[start + lane, sample, word]
            sample_key = _hash_word(_hash_word(key + u64(batch)) + u64(sample))

            for window_index in range(SAMPLE_TICKS // window):
                previous_index, history_index = history_index, (history_index + 1) % depth
                for node in range(node_count):
                    output = evaluate_table(
                        node, history_index, _hash_word(sample_key + u64(node)), first_lane
                    )
                    lut_waveform = load(lut_outputs[node]) >> window | output & window_mask
                    store_vector(lut_outputs[node], lut_waveform)
                    filtered_waveform = _filter_short_pulses(
                        lut_waveform, load(filter_state[node]), min_pulse, bit_offset
                    )
                    store_vector(filter_state[node], filtered_waveform >> (window - 1))
                    if sample < inputs.shape[1]:
                        is_forced = load(injected_bits[node // 64]) >> node % 64 & 1
                        filtered_waveform = filtered_waveform | (broadcast_word(0) - is_forced)
                    level = (
                        load(history[previous_index, node]) >> window
                        | filtered_waveform << bit_offset
                    )
                    if sample == 0 and start_ticks[node]:
                        running_ticks = max((window_index + 1) * window - start_ticks[node], 0)
                        level = level & ~(~u64(0) >> u64(running_ticks))
                    store_vector(history[history_index, node], level)

            for word in range(len(sampled_bits)):
                bits = broadcast_word(0)
                for node in range(64 * word, min(64 * (word + 1), node_count)):
                    bits = (
                        bits
                        | (load(history[history_index, node]) >> (63 - lag_ticks[node]) & 1)
                        << node % 64
                    )
                store_vector(sampled_bits[word], bits)
                for lane in range(lane_count):
                    states[start + lane, sample, word] = sampled_bits[word, lane]
        start += lane_count


@compile_kernel
def _hash_word(value: np.uint64) -> np.uint64:
    """Apply the SplitMix64 hash."""
    value = (value + u64(1)) * u64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> u64(27))) * u64(0x94D049BB133111EB)
    return value ^ (value >> u64(31))


@compile_kernel
def _broadcast_row(table: int, row: int) -> Vector:
    """Broadcast the table's output for `row` to every bit."""
    return broadcast_word(-(table >> row & 1))


@compile_kernel
def _select_bits(select: Vector, if_0: Vector, if_1: Vector) -> Vector:
    return if_0 ^ (select & (if_0 ^ if_1))


@compile_kernel
def _evaluate_two_inputs(table: int, a: Vector, b: Vector) -> Vector:
    """Evaluate the table's first four rows for every tick at once."""
    without_b = _select_bits(a, _broadcast_row(table, 0), _broadcast_row(table, 1))
    return _select_bits(
        b, without_b, _select_bits(a, _broadcast_row(table, 2), _broadcast_row(table, 3))
    )


@compile_kernel
def _filter_short_pulses(
    waveform: Vector, filter_state: Vector, min_pulse: int, bit_offset: int
) -> Vector:
    """Return the filter's output, in the lowest bits, for `waveform` from `bit_offset`.

    `filter_state` is its output for the preceding tick.
    """
    all_high = any_high = waveform << 1
    for _ in range(min_pulse - 1):
        all_high, any_high = all_high & all_high << 1, any_high | any_high << 1
    # A carry is generated where all ticks are high, and propagates while any is, like the output.
    generate, propagate = all_high >> bit_offset, any_high >> bit_offset
    return ((generate + propagate + filter_state) ^ generate ^ propagate) >> 1
