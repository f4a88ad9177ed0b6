"""Measuring a chip's delays, as parameters for the simulated board.

Each node of the calibration design inverts its own output through one delay line, so it toggles
once per hop: the line's delay plus the node's response time. Averaging hundreds of hops resolves
that time far below the 5 ns sample period. Lines of several lengths separate delay from response
time, the variation among nodes gives the standard deviation, and the divergence of two records
gives the jitter.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.optimize import minimize_scalar

from rclab_hw.arrays import Bytes, Floats, Ints
from rclab_hw.device.connection import connect
from rclab_hw.errors import DataError, DesignError, UsageError
from rclab_hw.reservoirs.boolean.design import PAPER_DELAY_PAIRS, SAMPLE_PERIOD_NS, BooleanDesign
from rclab_hw.reservoirs.boolean.encoding import ImageEncoding
from rclab_hw.reservoirs.boolean.networks import custom_network
from rclab_hw.reservoirs.boolean.physics import TICK_NS, Physics
from rclab_hw.support.wording import format_command, option
from rclab_hw.transport.base import Source

NODES = 768
RECORDS = 16
_MIN_NODES, _MAX_NODES = 6, 1200
_MAX_RECORDS = 256
_SAMPLES = 512
_INVERTER = 0b01
_SPECTRUM_POINTS = 64 * _SAMPLES
_MIN_EDGES = 8
_MAX_RESONANT_HOPS = 25
_MAX_JITTER_NS = 2.0
_MIN_HOP_NS = 1.2 * SAMPLE_PERIOD_NS  # A hop shorter than one sample period aliases.
_LONG_PAIRS = 2 * PAPER_DELAY_PAIRS
# Unequal lengths keep the nodes from synchronizing with each other or with the sample clock.
_PAIRS = (21, 26, _LONG_PAIRS, 22, 27, _LONG_PAIRS, 23, 28, _LONG_PAIRS, 24, 29, _LONG_PAIRS)


@dataclass(frozen=True)
class Calibration:
    """The measured timing. `physics.save` writes the file for mock://?calibration=FILE."""

    physics: Physics
    source: Source
    links: int
    records: int

    def report(self) -> dict[str, object]:
        """Return the measured parameters as JSON values."""
        measured_fields = {"link_delay_ns", "spread_ns", "jitter_ns", "response_ns"}
        metadata = {"source": self.source, "links": self.links, "records": self.records}
        return metadata | self.physics.model_dump(include=measured_fields)


def create_calibration_design(nodes: int = NODES) -> BooleanDesign:
    """Create independent oscillators: two thirds near the paper's delay, the rest twice it."""
    if not _MIN_NODES <= nodes <= _MAX_NODES:
        raise UsageError(
            f"For calibration, nodes must be from {_MIN_NODES} to {_MAX_NODES}, not {nodes}."
        )
    sources, delay_pairs = np.arange(nodes)[:, None], np.resize(_PAIRS, (nodes, 1))
    truth_tables = np.full(nodes, _INVERTER)
    return custom_network(
        sources, truth_tables, delay_pairs, samples=_SAMPLES, encoding=ImageEncoding(size=1)
    )


def calibrate(url: str, *, nodes: int = NODES, records: int = RECORDS) -> Calibration:
    """Measure the timing of a board that runs `create_calibration_design(nodes)`."""
    if not 2 <= records <= _MAX_RECORDS:
        raise UsageError(
            f"For calibration, records must be from 2 to {_MAX_RECORDS}, not {records}."
        )
    design = create_calibration_design(nodes)
    try:
        device = connect(url, design)
    except DesignError as error:
        nodes_option = "" if nodes == NODES else f" --nodes {nodes}"
        commands = (
            f"calibrate{nodes_option} --write-design oscillators.json",
            "build oscillators.json -o oscillators",
            "flash oscillators",
        )
        raise DesignError(
            "The board's design differs from the calibration design. Flash it, adding your "
            f"board's {option('board')} and "
            f"{option('link')}:\n{' && '.join(map(format_command, commands))}"
        ) from error
    with device:
        states = device.record(np.zeros((records, *device.layout.input.shape), np.uint8))
    return Calibration(estimate_physics(design, states), device.source, nodes, records)


def estimate_physics(design: BooleanDesign, states: Bytes) -> Physics:
    """Fit the model's timing to packed records of a calibration design."""
    bits = np.unpackbits(states, axis=2, count=design.nodes, bitorder="little")
    _validate_oscillation(bits[0])
    hop_ns = _estimate_hop_times_ns(bits.mean(axis=0))
    if np.percentile(hop_ns, 5) < _MIN_HOP_NS:
        raise DataError(
            f"Hop times are below {_MIN_HOP_NS:g} ns, too short to measure with "
            f"{SAMPLE_PERIOD_NS:g} ns samples. Check that the build kept its delay lines."
        )

    delay_pairs = np.array(design.delay_pairs)[:, 0]
    relative_lengths = delay_pairs / PAPER_DELAY_PAIRS
    weights = relative_lengths**-0.5
    delay_ns, response_ns = np.polyfit(relative_lengths, hop_ns, 1, w=weights)
    delay_std_ns = np.std((hop_ns - delay_ns * relative_lengths - response_ns) * weights, ddof=2)
    # The response time has the largest standard error. Clamping it preserves the hop time.
    paper_hop_ns, response_ns = delay_ns + response_ns, max(response_ns, TICK_NS)

    short_nodes = np.flatnonzero(delay_pairs < _LONG_PAIRS)
    selected_nodes = short_nodes[_select_nonresonant_nodes(hop_ns[short_nodes])]
    jitter_ns = _estimate_jitter_ns(bits[:, :, selected_nodes], hop_ns[selected_nodes])
    estimates = {
        "link_delay_ns": paper_hop_ns - response_ns,
        "spread_ns": delay_std_ns,
        "jitter_ns": jitter_ns,
        "response_ns": response_ns,
        "min_pulse_ns": min(Physics().min_pulse_ns, response_ns),
    }
    try:
        return Physics(**{name: round(float(value), 3) for name, value in estimates.items()})
    except UsageError as error:
        raise DataError(
            f"The estimated timing is outside the model's range ({error}). Check that the build "
            "kept its delay lines."
        ) from None


def _validate_oscillation(record: Bytes) -> None:
    static_nodes = np.flatnonzero(np.count_nonzero(np.diff(record, axis=0), axis=0) < _MIN_EDGES)
    if len(static_nodes):
        raise DataError(
            f"{len(static_nodes)} of {record.shape[1]} nodes do not oscillate "
            f"(the first is {static_nodes[0]}). "
            "Check that the build kept its nodes and delay lines."
        )


def _estimate_hop_times_ns(mean_record: Floats) -> Floats:
    """Return half the period of each node's spectral peak."""
    peaks = [
        np.abs(np.fft.rfft(trace - trace.mean(), _SPECTRUM_POINTS)).argmax()
        for trace in mean_record.T
    ]
    return np.asarray(_SPECTRUM_POINTS * SAMPLE_PERIOD_NS / 2 / np.array(peaks))


def _select_nonresonant_nodes(hop_ns: Floats) -> Ints:
    """Return the half of the nodes whose edges are most uniform in sampling phase.

    If a few hops span a whole number of samples, edges repeat at the same phase of the sample
    clock, which biases the jitter estimate.
    """
    spans_in_samples = np.arange(1, _MAX_RESONANT_HOPS + 1)[:, None] * hop_ns / SAMPLE_PERIOD_NS
    return np.argsort(np.abs(spans_in_samples - np.rint(spans_in_samples)).min(axis=0))[
        len(hop_ns) // 2 :
    ]


def _estimate_jitter_ns(bits: Bytes, hop_ns: Floats) -> float:
    """Fit the jitter to the fraction of nodes that differ between records over time.

    Only consecutive records are compared, so that slow temperature drift does not count as jitter.
    """
    mismatch_fraction = np.mean(bits[1:] != bits[:-1], axis=(0, 2))
    hop_counts = np.arange(1, len(mismatch_fraction) + 1)[:, None] * SAMPLE_PERIOD_NS / hop_ns
    # After n hops, the offset between two records' edges is normal with variance 2 n jitter².
    offset_std_per_jitter = np.sqrt(2 * hop_counts) / hop_ns

    def compute_squared_error(jitter_ns: float) -> float:
        expected_fraction = _compute_mismatch_probability(jitter_ns * offset_std_per_jitter).mean(
            axis=1
        )
        return float(np.sum((expected_fraction - mismatch_fraction) ** 2))

    fit = minimize_scalar(
        compute_squared_error, bounds=(0, _MAX_JITTER_NS), options={"xatol": 2e-4}
    )
    return float(fit.x)


def _compute_mismatch_probability(offset_std: Floats) -> Floats:
    """Return the probability that two square waves differ at a random instant.

    Their offset is normal with mean 0 and standard deviation `offset_std`, in half periods.
    """
    # For offsets below a half period this is their mean magnitude. For large ones it tends to 1/2.
    odd_orders = np.array([1, 3, 5])[:, None, None]
    harmonics = (
        np.exp(-((np.pi * odd_orders * offset_std) ** 2) / 2) * (2 / np.pi / odd_orders) ** 2
    )
    wrapped_probability: Floats = 0.5 - harmonics.sum(axis=0)
    return np.where(offset_std < 0.25, offset_std * sqrt(2 / np.pi), wrapped_probability)
