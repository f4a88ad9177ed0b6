"""The memory analysis against a single fit, and the capacity analysis against RCbench."""

import logging
from collections.abc import Iterator

import numpy as np

from rclab_hw.analysis.capacity import compute_capacities
from rclab_hw.analysis.windows import compute_accuracy_by_start
from rclab_hw.benchmarks import Measurement, measure_wall_time_s
from rclab_hw.device.connection import connect
from rclab_hw.readout.classification.selection import cross_validate
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.workflows.experiments.mnist import PAPER_FOLDS, PAPER_IMAGES, PAPER_RIDGE


def run_suite(quick: bool) -> Iterator[Measurement]:
    yield _measure_memory_analysis(quick)
    yield _measure_capacity(quick)


def _measure_memory_analysis(quick: bool) -> Measurement:
    record_count, sample_count = (2000, 10) if quick else (PAPER_IMAGES, 70)
    design = random_network(k=4, p=0.553, samples=sample_count)
    rng = np.random.default_rng(0)
    inputs = rng.integers(256, size=(record_count, design.words, design.word_bytes), dtype=np.uint8)
    labels = rng.integers(10, size=record_count)
    with connect("mock://", design) as device:
        states = device.record(inputs)

    def fit_longest_window() -> None:
        cross_validate(states, labels, PAPER_FOLDS, ridge=PAPER_RIDGE, samples=sample_count)

    return Measurement(
        f"Accuracy for all {sample_count} start samples, "
        f"{record_count:,} records, {PAPER_FOLDS} folds",
        measure_wall_time_s(
            lambda: compute_accuracy_by_start(states, labels, PAPER_RIDGE, folds=PAPER_FOLDS)
        ),
        "s",
        peer="the longest window alone",
        peer_value=measure_wall_time_s(fit_longest_window),
    )


def _measure_capacity(quick: bool) -> Measurement:
    from rcbench import IPCEvaluator

    logging.getLogger(IPCEvaluator.__module__).disabled = True  # Its log would corrupt stdout.
    step_count, delay_count = (2000, 4) if quick else (10_000, 20)
    design, inputs = (
        preset_design(nodes=100),
        np.random.default_rng(0).uniform(-1, 1, (step_count, 1)),
    )
    words = (inputs * design.peak * FULL_SCALE).astype(np.int16)
    states = design.modelled_states(words) / FULL_SCALE
    peer = IPCEvaluator(inputs[:, 0], states, max_delay=delay_count, max_degree=3)
    return Measurement(
        f"Capacity to degree 3 of 100 nodes, {step_count:,} steps, {delay_count} delays",
        measure_wall_time_s(lambda: compute_capacities(states, inputs, delays=delay_count)),
        "s",
        "host",
        "RCbench",
        measure_wall_time_s(
            lambda: peer.calculate_total_capacity("kbest", regression_alpha=1e-8), repeats=1
        ),
    )
