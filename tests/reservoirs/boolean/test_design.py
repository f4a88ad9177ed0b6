import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rclab_hw import load_design
from rclab_hw.errors import DataError, DesignError, OutputError
from rclab_hw.reservoirs.boolean import networks


@given(st.integers(5, 80), st.integers(1, 4), st.floats(0, 1), st.integers(0, 1000))
def test_random_network_has_paper_degree_and_bias(nodes, k, fraction, seed):
    p = fraction * (1 - 2**-k)
    design = networks.random_network(nodes, k, p, seed)
    assert np.bincount(np.ravel(design.sources)).tolist() == [k] * nodes
    assert all(len({node, *row}) == k + 1 for node, row in enumerate(design.sources))
    assert not any(table & 1 for table in design.tables)
    assert design.bias == pytest.approx(p, abs=0.51 / (nodes * 2**k))


def test_xor_network_has_parity_tables():
    assert [networks.xor_network(8, k).tables[0] for k in (2, 3, 4)] == [0x6, 0x96, 0x6996]
    assert networks.xor_network(8, 2, loadable=True).tables[0] == 0x6666


def test_threshold_network_tables_match_weighted_sums():
    rng = np.random.default_rng(0)
    weights, thresholds = rng.normal(size=(5, 5)) * ~np.eye(5, dtype=bool), rng.normal(size=5)
    weights[0, 1:3] = 0
    design = networks.threshold_network(weights, thresholds)
    for state in itertools.product((0, 1), repeat=5):
        rows = np.array(state)[np.array(design.sources)] @ (1, 2, 4, 8)
        assert np.array_equal(design.tables >> rows & 1, weights @ state > thresholds)


def test_identity_is_independent_of_tables_only_if_loadable():
    for loadable in (True, False):
        design = networks.random_network(loadable=loadable)
        other = networks.with_random_tables(design, 2, 0.3, 9)
        assert (other.identity == design.identity) == loadable
    assert design.identity != design.replace(samples=100).identity


@pytest.mark.parametrize(
    ("create_design", "message"),
    [
        (lambda: networks.random_network(k=5), "K must be from 1 to 4"),
        (lambda: networks.random_network(k=2, p=0.9), "0.75"),
        (lambda: networks.random_network(p=float("nan")), "p must be"),
        (lambda: networks.random_network(nodes=2), "nodes must be from 3"),
        (lambda: networks.random_network(nodes=10**9), "16384"),
        (lambda: networks.random_network(samples=0), "samples"),
        (lambda: networks.random_network(encoding={"size": 0}), "size"),
        (lambda: networks.threshold_network(np.ones((6, 6))), "6 non-zero weights"),
        (lambda: networks.custom_network([[1], [2]], [1, 1]), "from 0 to 1"),
        (lambda: networks.custom_network([[1], [0, 1]], [1, 1]), "one row per node"),
        (lambda: networks.custom_network([[0]], [[0, 1, 1]]), "2 entries"),
    ],
    ids=[
        "large_k",
        "large_p",
        "nan_p",
        "too_few_nodes",
        "too_many_nodes",
        "zero_samples",
        "zero_grid_size",
        "too_many_weights",
        "source_out_of_range",
        "ragged_sources",
        "wrong_table_length",
    ],
)
def test_invalid_network_error_names_the_parameter(create_design, message):
    with pytest.raises(DesignError, match=message):
        create_design()


def test_design_file_round_trips_and_rejects_overwrite_and_newer_version(tmp_path, tiny_design):
    tiny_design.save(path := tmp_path / "net.json")
    assert load_design(path) == tiny_design
    with pytest.raises(OutputError, match="`force=True`"):
        tiny_design.save(path)
    fields = json.loads(path.read_text())
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(json.dumps(fields, indent=4), encoding, newline="\r\n")
        assert load_design(path) == tiny_design
    path.write_text(json.dumps(fields | {"format_version": 4}))
    with pytest.raises(DataError, match="Upgrade rclab"):
        load_design(path)
