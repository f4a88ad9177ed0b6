"""End-to-end sequence classification against ReservoirPy and aeon's MiniRocket."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from sklearn.preprocessing import StandardScaler

from rclab_hw.arrays import Array, Floats
from rclab_hw.benchmarks import Measurement, measure_wall_time_s
from rclab_hw.errors import ToolError
from rclab_hw.reservoirs import design
from rclab_hw.tasks.sequences.shapes import cylinder_bell_funnel
from rclab_hw.workflows.classifier import ReservoirClassifier

AEON_PYTHON = "RCLAB_BENCH_AEON"
"""Names a separate Python with aeon, whose version pins conflict with numba and pandas here."""

_NODES = 200
_SCALES = (0.125, 0.25, 0.5)
_RIDGES = np.logspace(-1, 5, 12)
_MINIROCKET = """
import json, statistics, sys, time
import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier

train, labels, test = map(np.array, json.load(sys.stdin))
times_s = []
for _ in range(4):  # The first compiles its kernels.
    started_s = time.perf_counter()
    predicted = MiniRocketClassifier(n_jobs=-1, random_state=0).fit(train, labels).predict(test)
    times_s.append(time.perf_counter() - started_s)
print(json.dumps([predicted.tolist(), statistics.median(times_s[1:])]))
"""


def run_suite(quick: bool) -> Iterator[Measurement]:
    training_set, labels = cylinder_bell_funnel(count=12 if quick else 150)
    test_set, test_labels = cylinder_bell_funnel(count=12 if quick else 900, seed=1)

    def time_classifier(classify: Callable[[Floats, Array, Floats], Array]) -> tuple[Array, float]:
        run = partial(classify, training_set, labels, test_set)
        return run(), measure_wall_time_s(run, 1 if quick else 3)

    def format_accuracy(predictions: Array) -> str:
        return f"{np.mean(predictions == test_labels):.1%} accuracy"

    rclab_predictions, rclab_s = time_classifier(_classify_with_rclab)
    peers = {"ReservoirPy": time_classifier(_classify_with_reservoirpy)}
    if python := os.environ.get(AEON_PYTHON):
        peers["aeon's MiniRocket"] = _time_minirocket(python, training_set, labels, test_set)
    description = (
        f"Ring of {_NODES}: fit on {len(training_set)} sequences, then classify {len(test_set)}"
    )
    for peer, (peer_predictions, peer_s) in peers.items():
        yield Measurement(
            f"{description}; {format_accuracy(rclab_predictions)}",
            rclab_s,
            "s",
            "model",
            f"{peer}, {format_accuracy(peer_predictions)}",
            peer_s,
        )


def _time_minirocket(python: str, *arrays: Array) -> tuple[Array, float]:
    """Return MiniRocket's predictions and wall time, measured inside the `python` process."""
    request = json.dumps([array.tolist() for array in arrays])
    try:
        output = subprocess.check_output([python, "-c", _MINIROCKET], input=request, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise ToolError(
            f"{python} cannot run MiniRocket. Set {AEON_PYTHON} to a Python that has aeon."
        ) from error
    predictions, time_s = json.loads(output)
    return np.array(predictions), time_s


def _classify_with_rclab(training_set: Floats, labels: Array, test_set: Floats) -> Array:
    return (
        ReservoirClassifier(design("ring", nodes=_NODES))
        .fit(training_set, labels)
        .predict(test_set)
    )


def _classify_with_reservoirpy(training_set: Floats, labels: Array, test_set: Floats) -> Array:
    """Use an echo state network of equal size, with the same scales and the pooling `all`."""
    from reservoirpy.nodes import Reservoir

    reservoir = Reservoir(_NODES, sr=0.9, input_connectivity=1.0, seed=0)

    def compute_features(sequences: Floats, scale: float) -> Floats:
        standardized_sequences = (sequences[..., None] - training_set.mean()) / training_set.std()
        responses = reservoir.run(
            list(scale * standardized_sequences)
        )  # Each starts from the same state.
        reservoir.reset()
        return _pool_states(responses)

    fits = []
    for scale in _SCALES:
        features = compute_features(training_set, scale)
        scaler = StandardScaler().fit(features)
        readout = RidgeClassifierCV(_RIDGES).fit(scaler.transform(features), labels)
        fits.append((readout, scaler, scale))
    readout, scaler, scale = max(fits, key=lambda fit: fit[0].best_score_)
    return np.asarray(readout.predict(scaler.transform(compute_features(test_set, scale))))


def _pool_states(responses: Sequence[Floats]) -> Floats:
    def compute_statistics(states: Floats) -> list[Floats]:
        segment_means = [segment.mean(axis=0) for segment in np.array_split(states, 3)]
        mean_abs_difference = np.abs(np.diff(states, axis=0)).mean(axis=0)
        return [
            *segment_means,
            states[-1],
            states.max(axis=0),
            states.min(axis=0),
            states.std(0),
            mean_abs_difference,
        ]

    return np.array([np.concatenate(compute_statistics(states)) for states in responses])
