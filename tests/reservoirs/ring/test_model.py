import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reservoirpy import mat_gen
from reservoirpy.nodes import Reservoir

from rclab_hw import connect, load_design
from rclab_hw.errors import DesignError, UsageError
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.reservoirs.ring.model import RingModel
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.reservoirs.ring.weights import WEIGHTS
from tests.reservoirs.ring import support


@pytest.fixture(autouse=True, params=["numpy", "numba"])
def _select_implementation(request, monkeypatch):
    name = "rclab_hw.reservoirs.ring.model.is_numpy_faster"
    monkeypatch.setattr(name, lambda _: request.param == "numpy")


def test_states_match_hand_computed_example():
    design = RingDesign(r=0.875, v=0.75, signs=[[1], [-1]], biases=[0, 20000])
    states = RingModel(design).run(np.array([[-101], [-32768], [0]], np.int16))
    # -101 >> 1 and >> 2 are -51 and -26; 20077 minus 20077 >> 3 is 17568.
    assert states.tolist() == [[-77, 20077], [17568 - 24576, 32767], [28672, 20000 - 6132]]


@given(st.integers(0, 10**6), st.lists(st.integers(0, 50), max_size=4))
def test_model_matches_reference_for_any_chunking(seed, cuts):
    design = support.create_random_design(seed)
    inputs, model = support.generate_random_inputs(design, 50, seed), RingModel(design)
    states = np.concatenate([model.run(chunk) for chunk in np.split(inputs, sorted(cuts))])
    np.testing.assert_array_equal(states, support.compute_expected_states(design, inputs))


def test_paper_preset_matches_reservoirpy_within_rounding():
    design = preset_design("paper", nodes=48)
    inputs = support.generate_random_inputs(design, 300)
    reference = Reservoir(
        W=0.875 * mat_gen.ring(48, 48),
        Win=np.array(design.signs, float),
        activation=lambda x: x.clip(-1, 1),
    )
    states = RingModel(design).run(inputs) / 32768
    np.testing.assert_allclose(states, reference.run(inputs / 32768), atol=9 / 32768)


@pytest.mark.parametrize("bits", [4, 7, 16])
def test_smooth_activation_matches_parabola_for_every_sum(bits):
    # Neuron 0 sums to twice the input, and its neighbours to that shifted up and down.
    design = RingDesign(
        r=0, v=2, signs=[[1]] * 3, biases=[0, 32767, -32768], bits=bits, activation="smooth"
    )
    unit = 2 ** (16 - bits)
    words = np.arange(-32768, 32768, unit).astype(np.int16)[:, None]
    states = RingModel(design).run(words).astype(int)
    c = ((2 * words.astype(int) + np.array(design.biases) // unit * unit) / 32768).clip(-2, 2)
    assert np.abs(states - 32768 * (c - c * abs(c) / 4)).max() <= 1.5 * unit
    assert np.diff(states, axis=0).min() >= 0
    assert states[len(words) // 2, 0] == 0


def test_activation_defaults_to_clip_and_changes_identity():
    ring = preset_design(nodes=300, loadable=True)
    assert ring.activation == "clip"
    assert ring.identity.design_hash.hex() == "02c157765f333286"
    assert ring.replace(activation="smooth").identity != ring.identity


def test_weights_are_sums_of_two_signed_powers():
    powers = [sign / 2**shift for sign in (1, -1) for shift in range(8)]
    assert set(WEIGHTS) == {a + b for a in powers for b in powers} | set(powers)
    with pytest.raises(DesignError, match=r"0\.7 is not .* 0\.625 and 0\.75"):
        preset_design(r=0.7)


def test_reservoir_section_matches_literal_bytes():
    design = RingDesign(r=0.875, v=-0.5, signs=[[1, 0], [-1, 1]], biases=[1, -2])
    assert design.pack_weights().hex(" ") == "10 1b 00 19 01 00 fe ff 01 00 ff 01"


def test_design_file_round_trips(tmp_path):
    design = support.create_random_design(5)
    design.save(tmp_path / "ring.json")
    assert load_design(tmp_path / "ring.json") == design


def test_identity_is_independent_of_weights_only_if_loadable():
    for loadable in (False, True):
        first, second = (preset_design(seed=seed, loadable=loadable) for seed in (0, 1))
        assert (first.identity == second.identity) == loadable


@pytest.mark.parametrize(
    "changes",
    [
        *({"nodes": 0}, {"nodes": 10**9}, {"inputs": 17}, {"bits": 17}, {"outputs": 17}),
        *({"seed": -1}, {"activation": "tanh"}, {"activation": "smooth", "nodes": 1}),
    ],
    ids=str,
)
def test_preset_design_rejects_invalid_options(changes):
    with pytest.raises(DesignError):
        preset_design(**changes)


def test_emulator_rejects_float_inputs_and_unknown_url_options():
    with pytest.raises(UsageError, match="int16"):
        RingModel(preset_design()).run(np.zeros((3, 1)))
    with pytest.raises(UsageError, match="jitter_ns"):
        connect("mock://?jitter_ns=1", preset_design())
