"""Ridge classification against scikit-learn's."""

import tracemalloc
from collections.abc import Iterator
from time import perf_counter

import numpy as np
from sklearn.linear_model import RidgeClassifier

from rclab_hw.benchmarks import Measurement
from rclab_hw.device.connection import connect
from rclab_hw.readout.classification.selection import assign_folds, cross_validate, fit
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.tasks.images import sample_digits
from rclab_hw.workflows.experiments.mnist import PAPER_FOLDS, PAPER_IMAGES, PAPER_RIDGE


def run_suite(quick: bool) -> Iterator[Measurement]:
    """Time the worst case: a chaotic network, with no constant or duplicate features."""
    record_count, sample_count = (1000, 8) if quick else (PAPER_IMAGES, 200)
    rng, design = np.random.default_rng(0), random_network(k=4, p=0.5, samples=sample_count)
    digits = sample_digits()
    digits = digits[rng.integers(len(digits), size=record_count)]
    noise = rng.integers(-64, 64, digits.images.shape, np.int16) * (digits.images > 0)
    with connect("mock://", design) as device:
        states = device.record(design.encode((digits.images + noise).clip(0, 255).astype("u1")))
    labels = np.asarray(digits.labels)
    fit(states[:900], labels[:900], ridge=1, samples=8).predict(states)  # Loads the kernels.

    tracemalloc.start()
    started_s = perf_counter()
    predictions = cross_validate(
        states, labels, PAPER_FOLDS, ridge=PAPER_RIDGE, samples=sample_count
    )
    elapsed_s, peak_bytes = perf_counter() - started_s, tracemalloc.get_traced_memory()[1]

    tracemalloc.reset_peak()
    is_test = assign_folds(labels, PAPER_FOLDS) == 0
    bits = np.unpackbits(states.reshape(record_count, -1), axis=1)
    started_s = perf_counter()
    peer = RidgeClassifier(PAPER_RIDGE, copy_X=False)
    peer.fit(bits[~is_test].astype(float), labels[~is_test])
    peer_predictions = peer.predict(bits[is_test])
    peer_s, peer_bytes = perf_counter() - started_s, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    description = f"{PAPER_FOLDS}-fold ridge, {record_count:,} × {bits.shape[1]:,}"
    peer_name = "RidgeClassifier"
    timed_peer_name = f"{peer_name}, one fold × {PAPER_FOLDS}"
    yield Measurement(description, elapsed_s, "s", "host", timed_peer_name, peer_s * PAPER_FOLDS)
    yield Measurement(
        f"{description}: peak arrays", peak_bytes / 1e9, "GB", "host", peer_name, peer_bytes / 1e9
    )
    mismatch_count = int(np.sum(predictions[is_test] != peer_predictions))
    yield Measurement(
        f"{description}: mismatches in {len(peer_predictions):,} predictions",
        mismatch_count,
        "",
        "host",
    )
