"""Nested settings merge into the preset, and job keys change exactly when the design does."""

import numpy as np
import pytest

import rclab_hw
from rclab_hw import sweep
from rclab_hw.sweep.job_specs import run_jobs
from rclab_hw.sweep.plan import Plan

SWEEP = """
name = "Nested"
reservoir = "boolean"
device = "mock://"
data = {{ generator = "random-states", inputs = 2 }}
analyses = ["activity"]
[design]
preset = "{preset}"
nodes = 16
{rest}
"""


def create_plan(directory, preset, rest):
    path = directory / "sweep.toml"
    path.write_text(SWEEP.format(preset=preset, rest=rest))
    return Plan(path)


def create_design(directory, preset, rest):
    """Run the plan's first job as a worker would, and load its design file."""
    plan = create_plan(directory, preset, rest)
    (outcome,) = run_jobs([(next(iter(plan.specs.values())), b"")], plan.context, "")
    (directory / "design.json").write_bytes(outcome.file_contents)
    return rclab_hw.load_design(directory / "design.json")


@pytest.mark.parametrize("preset", ["starter", "paper", "small", "long", "large"])
@pytest.mark.parametrize("field", ["size", "frame"])
def test_encoding_override_equal_to_preset_is_no_op(tmp_path, preset, field):
    expected = rclab_hw.design("boolean", preset, nodes=16)
    points = f"[[points]]\nencoding.{field} = {getattr(expected.encoding, field)!r}"
    assert create_design(tmp_path, preset, points) == expected


def test_readout_field_merges_into_the_preset(tmp_path):
    readout = create_design(tmp_path, "starter", "readout.classes = 4").readout
    assert (readout.samples, readout.classes) == (24, 4)


def test_point_table_merges_into_the_design_table_and_the_preset(tmp_path):
    rest = "encoding.frame = 'image'\n[[points]]\nencoding = [{ size = 8 }]"
    encoding = create_design(tmp_path, "starter", rest).encoding
    assert (encoding.size, encoding.frame, encoding.thresholds) == (8, "image", (110,))


@pytest.mark.parametrize("size", [10, 33], ids=["coarser", "finer"])
def test_node_placement_is_preserved_when_grid_size_changes(tmp_path, size):
    def get_cell_centres(encoding):
        shape = len(encoding.thresholds), encoding.size, encoding.size
        planes, *cells = np.unravel_index(encoding.placement, shape)
        return planes, (np.array(cells) + 0.5) / encoding.size

    preset = rclab_hw.design("boolean", "long", nodes=16)
    resized = create_design(tmp_path, "long", f"encoding.size = {size}")
    expected_planes, expected_centres = get_cell_centres(preset.encoding)
    planes, centres = get_cell_centres(resized.encoding)
    assert np.array_equal(planes, expected_planes)
    assert abs(centres - expected_centres).max() <= 0.5 / size + 1e-9


def test_encoding_thresholds_equals_the_threshold_option(tmp_path):
    expected = rclab_hw.design("boolean", "long", nodes=16, threshold=[60, 160])
    assert create_design(tmp_path, "long", "encoding.thresholds = [60, 160]") == expected


# The last item of each case is the key of its analysis job in rclab 0.2.0. That key hashes the keys
# of the experiment and reservoir jobs.
UNCHANGED_DESIGNS = {
    "no_table": ("starter", "", "0121b5df1de61155b8a5"),
    "default_encoding": ("paper", "encoding.size = 8", "258e26b031f82400a484"),
    "complete_table": (
        "starter",
        "encoding = { frame = 'ink', thresholds = [9] }",
        "d512e661648ea976a46e",
    ),
    "options": (
        "starter",
        "encoding.size = 8\nframe = 'ink'\nthreshold = [9]",
        "05731d3756ea07ff6600",
    ),
    "readout": ("small", "readout.samples = 8\nclasses = 4", "d6104dd2e353cdb6f1e0"),
    "build": ("paper", "encoding.size = 8\n[build]", "cb764ffd371ef416e1df"),
}
CHANGED_DESIGNS = {
    "frame": ("starter", "encoding.size = 16", "689a33f2f82ecdfad4fe"),
    "placement": (
        "small",
        "encoding = { size = 8, frame = 'ink', thresholds = [9] }",
        "f6acfa07c0b11180b0b5",
    ),
    "point_table": (
        "paper",
        "encoding.size = 8\n[[points]]\nencoding = [{ frame = 'ink' }]",
        "e99bc655f356654c5c9a",
    ),
    "build": ("starter", "encoding.size = 16\n[build]", "fb2ee1548c70380d3c6f"),
}


@pytest.mark.parametrize("case", UNCHANGED_DESIGNS)
def test_job_keys_are_stable_for_unchanged_design(tmp_path, case):
    preset, rest, released_key = UNCHANGED_DESIGNS[case]
    assert released_key in create_plan(tmp_path, preset, rest).jobs


@pytest.mark.parametrize("case", CHANGED_DESIGNS)
def test_job_keys_change_with_design(tmp_path, case):
    preset, rest, released_key = CHANGED_DESIGNS[case]
    assert released_key not in create_plan(tmp_path, preset, rest).jobs


@pytest.mark.parametrize(
    "steps", ["[400, 500]", "{ from = 400, to = 500, steps = 2 }"], ids=["list", "range"]
)
def test_data_steps_is_a_parameter_and_not_a_range_keyword(tmp_path, steps):
    (path := tmp_path / "sweep.toml").write_text(
        "name = 'Steps'\nreservoir = 'ring'\ndevice = 'mock://'\ndata.generator = 'narma10'\n"
        f"[[points]]\ndata.steps = {steps}"
    )
    assert sweep.dry_run(path)["stages"]["experiment"] == {"open": 2}
    experiments = [spec for spec in Plan(path).specs.values() if hasattr(spec, "generator")]
    assert [experiment.options["steps"] for experiment in experiments] == [400, 500]
