import json

import numpy as np
import pytest

from rclab_hw.errors import DataError, UsageError
from rclab_hw.tasks import benchmarks
from rclab_hw.workflows.experiments import reproduce


def test_mackey_glass_matches_attractor_statistics():
    series = benchmarks.mackey_glass(10_000)
    assert (series.mean(), series.std()) == pytest.approx((0.930, 0.226), abs=0.003)
    assert (series.min(), series.max()) == pytest.approx((0.42, 1.32), abs=0.01)


def test_channel_matches_paper_equations_13_and_14():
    received, delayed = benchmarks.generate_channel(100, np.inf, seed=0)
    t = 50
    d = {k: delayed[t + 2 + k] for k in range(-7, 3)}
    q = 0.08 * d[2] - 0.12 * d[1] + d[0] + 0.18 * d[-1] - 0.1 * d[-2] + 0.09 * d[-3]
    q += -0.05 * d[-4] + 0.04 * d[-5] + 0.03 * d[-6] + 0.01 * d[-7]
    assert received[t] == pytest.approx(q + 0.036 * q**2 - 0.011 * q**3)
    clean, noisy = (
        benchmarks.generate_channel(10**5, snr_db, seed=0)[0] for snr_db in (np.inf, 20)
    )
    assert (noisy - clean).var() / clean.var() == pytest.approx(0.01, rel=0.02)


def test_narma10_satisfies_its_recurrence_relation():
    u, y = benchmarks.generate_narma10(100, seed=0)
    assert y[50] == pytest.approx(
        0.3 * y[49] + 0.05 * y[49] * y[40:50].sum() + 1.5 * u[41] * u[50] + 0.1
    )


def test_santa_fe_loads_from_reservoirpy_or_requires_data(monkeypatch):
    assert benchmarks.load_santa_fe()[:4].tolist() == [86, 141, 95, 41]
    monkeypatch.setattr(benchmarks, "find_spec", lambda name: None)
    with pytest.raises(DataError, match="`data`"):
        benchmarks.load_santa_fe()


@pytest.mark.parametrize(
    ("task", "nodes", "paper_max_nmse", "tuned_max_nmse"),
    [
        ("santafe", 48, 0.148, 0.015),
        ("santafe", 200, 0.079, 0.006),
        ("mackey-glass", 300, 0.010, 5e-5),
        ("narma10", 200, 0.2, 0.02),
    ],
)
def test_ring_presets_meet_nmse_targets(task, nodes, paper_max_nmse, tuned_max_nmse):
    """The targets apply to the median of ten seeds, so three seeds get a 30% tolerance."""
    assert reproduce(task, nodes=nodes, seeds=[0])["nmse"] <= paper_max_nmse
    assert (
        reproduce(task, nodes=nodes, seeds=[0, 1, 2], preset="tuned")["nmse"]
        <= 1.3 * tuned_max_nmse
    )


def test_channel_equalizer_meets_symbol_error_targets(rclab):
    options = ("reproduce", "channel", "--seed", 0, "--symbols", 100_000, "--json")
    paper, tuned = (json.loads(rclab(*options, "--preset", p).stdout) for p in ("paper", "tuned"))
    for snr_db, published in {"16": 0.0345, "20": 0.0095, "24": 0.007, "28": 0.0042}.items():
        assert paper["ser"][snr_db] <= published
        assert tuned["ser"][snr_db] < min(published / 2, tuned["baseline_ser"][snr_db])
        assert tuned["errors"][snr_db] == round(tuned["ser"][snr_db] * 100_000)


def test_rtl_and_mock_reports_are_equal():
    mock, rtl = (
        reproduce("santafe", nodes=12, seeds=[0], device=f"{s}://") for s in ("mock", "rtl")
    )
    assert rtl == mock | {"source": "rtl"}


def test_parity_target_is_xor_of_last_four_bits():
    bits, parity = benchmarks.generate_parity(50, seed=0)
    assert parity.tolist() == [bits[max(t - 3, 0) : t + 1].sum() % 2 for t in range(50)]


def test_boolean_network_learns_parity_and_linear_baseline_does_not():
    report = reproduce("parity", nodes=200, seeds=[0])
    assert report["ser"] < 0.01 and report["baseline_ser"] > 0.4
    assert (report["preset"], report["scored_steps"]) == ("series", 4000)
    with pytest.raises(UsageError, match="no recurrence"):
        reproduce("parity", controls=True)


@pytest.mark.parametrize(
    ("task", "option_name"), [("lorenz", "data"), ("narma10", "symbols"), ("channel", "augment")]
)
def test_reproduce_rejects_an_inapplicable_option_by_name(task, option_name):
    with pytest.raises(UsageError, match=f"`{option_name}` does not apply"):
        reproduce(task, **{option_name: 1})
