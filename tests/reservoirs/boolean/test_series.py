"""The Boolean network for series on the simulated board, from its design to a forecast."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rclab_hw
from rclab_hw import connect
from rclab_hw.arrays import pack_bits
from rclab_hw.boards.de2_115 import DE2_115
from rclab_hw.errors import DesignError, UsageError
from rclab_hw.reservoirs.boolean.model import NetworkModel
from rclab_hw.reservoirs.boolean.series.lanes import series_network
from rclab_hw.tasks import benchmarks
from tests.reservoirs.boolean.series_support import (
    create_random_series_design,
    generate_series_inputs,
)

IDEAL_URL = "mock://?jitter_ns=0&spread_ns=0"


def compute_clocked_states(design, inputs):
    """Return the reference states, with each link delaying by an integer number of steps."""
    above = inputs[:, design.channels] >= design.thresholds
    states = np.where(above, np.equal(design.senses, 1), np.equal(design.senses, -1))
    for node, ((source,), table) in enumerate(zip(design.sources, design.tables, strict=True)):
        delayed = np.pad(states[:, source], (design.recipe.stride, 0))[: len(inputs)]
        states[:, node] |= (table >> delayed.astype(int) & 1).astype(bool)
    return pack_bits(states)


@pytest.mark.parametrize(
    "settings", [{}, {"inputs": 3, "loadable": True}, {"taps": 16, "stride": 3}, {"gated": 0}]
)
def test_states_are_independent_of_block_length(settings):
    design = series_network(nodes=70, **settings)
    inputs = generate_series_inputs(design, 600)
    for length in (None, 1, 50):
        with connect(IDEAL_URL, design) as device:
            device.load(length=length)
            assert_array_equal(device.record(inputs), compute_clocked_states(design, inputs))


def test_restart_clears_network_including_after_resume():
    design = series_network(nodes=40)
    inputs, restarts = generate_series_inputs(design, 200), [0, 3, 90, 160]
    expected = np.vstack(
        [compute_clocked_states(design, part) for part in np.split(inputs, restarts[1:])]
    )
    with connect(IDEAL_URL, design) as device:
        for start in (0, 89, 90, 92, 159):
            state = expected[start - 1] if start else None
            blocks = device.blocks(inputs, start=start, state=state, restarts=restarts)
            assert_array_equal(np.vstack([block.outputs for block in blocks]), expected[start:])
        with pytest.raises(UsageError, match="state is not supported"):
            next(device.blocks(inputs, state=expected[5]))


def test_seeded_states_are_independent_of_driver_block_size(monkeypatch):
    design = create_random_series_design(3, nodes=19)
    inputs, restarts = generate_series_inputs(design, 1500), [40, 41, 300, 556, 1200]
    recorded = set()
    for block_bytes in (8, 700, 3000, 1 << 20):
        monkeypatch.setattr("rclab_hw.device.pipeline._FIRST_BLOCK_BYTES", block_bytes)
        with connect("mock://?jitter_ns=0.3", design) as device:
            blocks = device.blocks(inputs, restarts=restarts)
            recorded.add(b"".join(block.outputs.tobytes() for block in blocks))
    assert len(recorded) == 1


def test_short_sequences_are_batched_without_changing_states(monkeypatch):
    design, runs, run = create_random_series_design(3, nodes=19), [], NetworkModel.run
    monkeypatch.setattr(NetworkModel, "run", lambda *args: runs.append(1) or run(*args))
    restarts = np.cumsum(np.random.default_rng(0).integers(1, 7, 299))
    inputs = generate_series_inputs(design, restarts[-1] + 2)
    with connect("mock://?jitter_ns=0.3", design) as device:
        batched = [block.outputs for block in device.blocks(inputs, restarts=restarts)]
    assert len(runs) < 10
    with connect("mock://?jitter_ns=0.3", design) as device:
        unbatched = [device.reset() or device.record(part) for part in np.split(inputs, restarts)]
    assert np.array_equal(np.concatenate(batched), np.concatenate(unbatched))


def test_single_steps_recover_from_faults_with_bounded_checkpoint():
    design = series_network(nodes=40)
    inputs = generate_series_inputs(design, 150)
    with connect(f"{IDEAL_URL}&flip_to_host=0.002&flip_to_board=0.001", design) as device:
        states = np.vstack([device.record(row[None]) for row in inputs])
        assert device.counters.faults > 3
        assert device._session.checkpoint.inputs == inputs[-64:].tobytes()
    assert_array_equal(states, compute_clocked_states(design, inputs))


def test_forecast_outperforms_baseline_and_on_chip_readout_matches_host(tmp_path):
    design, series = series_network(nodes=400), benchmarks.mackey_glass(2000)
    with connect("mock://?jitter_ns=0", design) as device:
        rclab_hw.acquire(device, rclab_hw.load_stimulus(design, series), tmp_path / "run.h5")
    with rclab_hw.open_run(tmp_path / "run.h5") as run:
        assert run.states[:].shape == (2000, 50)
    rclab_hw.train(tmp_path / "run.h5", direct=False).save(tmp_path / "model.h5")
    model = rclab_hw.load_model(tmp_path / "model.h5")
    assert model.report["nmse"] < model.report["baseline_nmse"] / 2

    for options in ({}, {"free_run": 20}):
        on_host, on_chip = (
            rclab_hw.predict(model, series, "mock://?jitter_ns=0", on_chip=flag, **options).columns
            for flag in (False, True)
        )
        assert_array_equal(on_chip["predicted"], on_host["predicted"])
    with pytest.raises(DesignError, match="different build"):
        rclab_hw.predict(model, series, "mock://?placement=1")


def test_search_solves_parity_task():
    bits = np.random.default_rng(0).integers(2, size=1500)
    table = {"bit": bits, "parity": np.convolve(bits, np.ones(4))[: len(bits)] % 2}
    result = rclab_hw.search(
        series_network(nodes=200), table, column="bit", target="parity", horizon=0
    )
    assert result.report["validation_nmse"] < 0.01 < result.report["validation_nmse_before"]
    assert result.design.nodes == 200


def test_design_round_trips_and_hash_depends_on_every_field(tmp_path):
    (design := series_network(nodes=20, inputs=2)).save(path := tmp_path / "design.json")
    assert rclab_hw.load_design(path) == design
    changed = [design.replace(outputs=2)]
    for name in ("channels", "thresholds", "senses", "tables"):
        changed.append(design.replace(**{name: getattr(design, name)[::-1]}))
    assert len({each.identity.design_hash for each in [design, *changed]}) == 6

    path.write_text(json.dumps(json.loads(path.read_text()) | {"form": "audio"}))
    with pytest.raises(DesignError, match="has no form audio"):
        rclab_hw.load_design(path)


@pytest.mark.parametrize("settings", [{}, {"inputs": 16}, {"loadable": True}, {"stride": 2}])
def test_series_preset_fits_de2_115(settings):
    assert DE2_115.validate_fit(series_network(**settings)).multipliers == 0


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("series", {"k": 2}, "`k` applies only to a network for images"),
        ("series", {"classes": 3}, "`classes` applies only to a network for images"),
        ("series", {"frame": "ink"}, "`frame` applies only to a network for images"),
        ("small", {"inputs": 2}, "use `preset='series'`"),
        ("series", {"inputs": 17}, "1 <= inputs <= 16"),
        ("series", {"inputs": 4, "nodes": 3}, "1 <= inputs <= 16"),
    ],
    ids=["k", "classes", "frame", "inputs_for_images", "too_many_inputs", "too_few_nodes"],
)
def test_design_rejects_inapplicable_or_out_of_range_options(name, settings, message):
    with pytest.raises((UsageError, DesignError), match=message):
        rclab_hw.design("boolean", name, **settings)


def test_image_jobs_reject_series_design():
    design = series_network(nodes=20)
    with pytest.raises(UsageError, match="does not support images"):
        rclab_hw.load_stimulus(design, np.zeros((3, 8, 8)), task="images")
    with pytest.raises(UsageError, match="does not support images"):
        rclab_hw.reproduce("mnist", preset="series")
    with pytest.raises(UsageError, match="networks that take images"):
        rclab_hw.analyze("hamming", design=design)
