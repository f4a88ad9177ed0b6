"""Control experiments: the same gates or neurons without recurrence, driven by delayed inputs."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from rclab_hw.arrays import Array, Bytes, pack_bits, unpack_bits
from rclab_hw.preprocessing.series import Series
from rclab_hw.readout.blas import limit_blas_threads
from rclab_hw.readout.regression import solvers
from rclab_hw.readout.regression.moments import Samples
from rclab_hw.readout.regression.scores import count_symbol_errors
from rclab_hw.reservoirs.boolean.design import BooleanDesign
from rclab_hw.reservoirs.boolean.model import NetworkModel
from rclab_hw.reservoirs.boolean.physics import Physics
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.runs.model import Report
from rclab_hw.support.rows import LazyRows, Rows, iterate_slices
from rclab_hw.tasks import benchmarks

_TAP_COUNTS = (4, 8, 16, 32)
_INPUT_WEIGHTS = (0.5, 1.0, 2.0)


def simulate_feedforward_gates(
    design: BooleanDesign, inputs: Bytes, sample_count: int, board_model: Mapping[str, object]
) -> Bytes:
    """Return the records of a network whose edges carry only their source nodes' injected inputs.

    Each node gets a copy with an all-zero LUT and the same input. All edges start at the copies.
    """
    node_count, sources = design.nodes, np.array(design.sources)
    physics = Physics.from_board_model(board_model)
    doubled_edges = {"sources": 2 * design.sources, "delay_pairs": 2 * design.delay_pairs}
    timing = physics.compute_timing(design.model_copy(update=doubled_edges))
    model = NetworkModel(np.vstack([sources + node_count, sources]), timing, seed=0)
    truth_tables = np.array(design.tables + (0,) * node_count)
    states = np.empty((len(inputs), sample_count, design.word_bytes), np.uint8)
    for rows in iterate_slices(range(len(inputs))):
        doubled_inputs = pack_bits(np.tile(unpack_bits(inputs[rows], node_count), 2))
        doubled_states = model.run(truth_tables, doubled_inputs, sample_count, rows.start)
        states[rows] = pack_bits(unpack_bits(doubled_states, node_count))
    return states


def simulate_uncoupled_neurons(design: RingDesign, inputs: Rows, tap_count: int) -> Rows:
    """Return the states with r = 0, where neuron i gets the input delayed by i % `tap_count`."""
    uncoupled_design, node_indices = design.replace(r=0), np.arange(design.nodes)

    def compute_states(start: int, stop: int) -> Array:
        padding = max(tap_count - start, 0)
        history = np.pad(inputs[max(start - tap_count, 0) : stop], ((padding, 0), (0, 0)))
        steps = np.arange(tap_count, len(history))[:, None] - node_indices % tap_count
        return np.asarray(uncoupled_design.modelled_states(history)[steps, node_indices])

    return LazyRows(len(inputs), compute_states)


@limit_blas_threads()
def score_ring_without_recurrence(design: RingDesign, series: Series) -> Report:
    """Score uncoupled neurons, with the tap count and v selected on the training split."""
    targets, span = series.get_training_targets()
    candidates = []
    for tap_count, v in product(_TAP_COUNTS, _INPUT_WEIGHTS):
        states = simulate_uncoupled_neurons(design.replace(v=v), series.inputs, tap_count)
        candidates.append((solvers.fit(Samples(states[: span.stop], targets, span)), states))
    best_fit, states = min(candidates, key=lambda pair: pair[0].report["validation_nmse"])

    test_steps = range(series.preprocessor.split.first_test_step, len(targets))
    predictions = np.vstack(
        [best_fit.linear.predict(states[rows]) for rows in iterate_slices(test_steps)]
    )
    test_targets = series.targets[test_steps.start : test_steps.stop]
    is_observed = np.isfinite(test_targets).all(axis=1)
    test_targets, predictions = test_targets[is_observed], predictions[is_observed]
    nmse = np.mean((predictions - test_targets) ** 2 / test_targets.var(axis=0))
    report = {"no_recurrence_nmse": float(nmse)}
    if series.preprocessor.targets == ("sent",):
        report["no_recurrence_errors"] = count_symbol_errors(
            test_targets, predictions, benchmarks.SYMBOLS
        )
    return report
