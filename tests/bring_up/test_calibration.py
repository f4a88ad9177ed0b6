import json

import numpy as np
import pytest

from rclab_hw import connect, load_design
from rclab_hw.arrays import pack_bits
from rclab_hw.boards.de2_115 import DE2_115
from rclab_hw.bring_up.calibration import calibrate, create_calibration_design, estimate_physics
from rclab_hw.errors import DataError, DesignError, OutputError, UsageError
from tests.contract.reservoirs import BooleanReference, open_mock_board
from tests.transport.virtual_usb import VirtualChip, attach_chips


def simulate_oscillators(design, delay_ns, spread_ns, jitter_ns, response_ns, drift=0.0):
    """Simulate each edge in continuous time, independently of the mock:// model."""
    rng, lengths = np.random.default_rng(0), np.array(design.delay_pairs)[:, 0] / 25
    hops_ns = lengths * delay_ns + rng.normal(response_ns, np.sqrt(lengths) * spread_ns)
    times_ns = 5.0 * np.arange(1, design.samples + 1)
    bits = np.empty((16, design.samples, design.nodes), bool)
    for record, node in np.ndindex(len(bits), design.nodes):
        edges_ns = rng.normal(hops_ns[node] * (1 + drift * record), jitter_ns, 1200).cumsum()
        bits[record, :, node] = np.searchsorted(edges_ns, times_ns) % 2 == 0
    return pack_bits(bits)


def assert_recovered(physics, delay_ns, spread_ns, jitter_ns):
    assert physics.link_delay_ns == pytest.approx(delay_ns, rel=0.1)
    assert physics.spread_ns == pytest.approx(spread_ns, rel=0.1)
    assert physics.jitter_ns == pytest.approx(jitter_ns, rel=0.3)


@pytest.mark.parametrize(
    "timing",
    [(12.8, 0.5, 0.02), (9, 0.2, 0.25), (17, 1.2, 0.01)],
    ids=["paper", "high jitter", "high spread"],
)
def test_calibrate_recovers_mock_timing(timing):
    url = "mock://?link_delay_ns={}&spread_ns={}&jitter_ns={}".format(*timing)
    assert_recovered(calibrate(url).physics, *timing)


@pytest.mark.parametrize(
    ("timing", "drift"), [((15, 0.8, 0.01), 0), ((11, 0.3, 0.1), 1e-4)], ids=["no drift", "drift"]
)
def test_estimate_physics_recovers_timing_of_independent_simulation(timing, drift):
    design = create_calibration_design()
    physics = estimate_physics(design, simulate_oscillators(design, *timing, 1.1, drift))
    assert_recovered(physics, *timing)
    assert physics.response_ns == pytest.approx(1.1, abs=0.3)


def test_calibrate_recovers_rtl_timing():
    physics = calibrate("rtl://?link=sync&link_delay_ns=15&spread_ns=0", nodes=6, records=2).physics
    assert physics.link_delay_ns == pytest.approx(15, abs=0.1)
    assert physics.response_ns == pytest.approx(0.3, abs=0.1)
    assert physics.jitter_ns == 0


def test_largest_calibration_design_fits_chip():
    used = DE2_115.estimate(create_calibration_design(1200))
    assert (
        used.cells < 0.9 * DE2_115.capacity.cells
        and used.ram_blocks < 0.9 * DE2_115.capacity.ram_blocks
    )


def test_calibrate_command_writes_file_that_mock_uses(run_command):
    run_command("calibrate", "--write-design", "oscillators.json")
    timing = "link_delay_ns=14.5&spread_ns=0.9&jitter_ns=0.15"
    with attach_chips(VirtualChip(open_mock_board(load_design("oscillators.json"), timing))):
        result = run_command("calibrate", "--device", "ftdi://", "-o", "a+b & c.json", "--json")
        with pytest.raises(OutputError, match="`force=True`"):
            run_command("calibrate", "--device", "ftdi://", "-o", "a+b & c.json")
    report = json.loads(result.stdout)
    with connect(report["use"]) as device:
        used = device.pipe.get_parameters()
    for name, value in [("link_delay_ns", 14.5), ("spread_ns", 0.9), ("jitter_ns", 0.15)]:
        assert used[name] == report[name] == pytest.approx(value, rel=0.1)


def test_design_mismatch_error_lists_flash_commands():
    chip = VirtualChip(open_mock_board(BooleanReference.design))
    with (
        attach_chips(chip),
        pytest.raises(DesignError, match=r"--write-design.*build.*rclab flash"),
    ):
        calibrate("ftdi://")


@pytest.mark.parametrize("delay_ns", [2.5, 3.3, 4, 4.6])
def test_estimate_physics_rejects_aliased_hop_times(delay_ns):
    design = create_calibration_design(48)
    with pytest.raises(DataError, match="Check that the build kept"):
        estimate_physics(design, simulate_oscillators(design, delay_ns, 0.1, 0.05, 0.3))


def test_estimate_physics_rejects_static_node():
    design = create_calibration_design(24)
    states = simulate_oscillators(design, 12.8, 0.5, 0.1, 0.3)
    states[..., 1] |= 0b100
    with pytest.raises(DataError, match=r"1 of 24 nodes do not oscillate \(the first is 10\)"):
        estimate_physics(design, states)


@pytest.mark.parametrize(
    "arguments",
    [[], ["--device", "mock://", "--nodes", "2"], ["--device", "mock://", "--write-design", "d"]],
    ids=["no option", "too few nodes", "both options"],
)
def test_calibrate_command_rejects_invalid_options(run_command, arguments):
    with pytest.raises(UsageError):
        run_command("calibrate", *arguments)
