import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rclab_hw import sweep
from rclab_hw.errors import RclabError
from rclab_hw.sweep.cluster import require_secure_address
from rclab_hw.sweep.plan import Plan
from tests.sweep.support import write_logged_sweep, write_sweep

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def get_experiments(path):
    jobs = Plan(path).jobs.values()
    return {job.key: json.loads(job.parameters) for job in jobs if job.stage == "experiment"}


def test_points_expand_from_grids_and_lists_in_priority_order(tmp_path):
    points = """
        [[points]]
        k = [2, 3]
        p = { from = 0.1, to = 0.3, steps = 2 }
        [[points]]
        device.jitter_ns = { from = 0.01, to = 0.09, steps = 3, log = true }
        seeds = [7]
        priority = 1
        [[points]]
        k = 2
        p = 0.1
    """
    assert list(get_experiments(write_sweep(tmp_path, points, top="")).values()) == [
        *({"device.jitter_ns": jitter, "seed": 7} for jitter in (0.01, 0.03, 0.09)),
        *({"k": k, "p": p, "seed": 0} for k in (2, 3) for p in (0.1, 0.3)),
    ]


def test_increasing_seeds_and_steps_preserves_existing_points(tmp_path):
    points = """
        [[points]]
        p = { from = 0.1, to = 0.7, random = true }
        nodes = { from = 8, to = 16, steps = %d }
    """
    coarse = get_experiments(write_sweep(tmp_path, points % 3, "seeds = 20"))
    fine = get_experiments(write_sweep(tmp_path, points % 5, "seeds = 40"))
    assert (len(coarse), len(fine)) == (60, 200)
    assert coarse.items() < fine.items()
    biases = {point["p"] for point in fine.values()}
    assert len(biases) == 40
    assert 0.1 <= min(biases) < 0.2 < 0.6 < max(biases) <= 0.7


def test_editing_an_analysis_changes_only_analysis_keys(tmp_path):
    before = Plan(write_logged_sweep(tmp_path)).jobs
    (tmp_path / "hooks.py").write_text((tmp_path / "hooks.py").read_text() + "# More.\n")
    after = Plan(tmp_path / "sweep.toml").jobs
    assert [job.stage for key, job in after.items() if key not in before] == ["analysis"] * 3


def test_already_imported_user_modules_are_reloaded(tmp_path, monkeypatch):
    (tmp_path / "limits.py").write_text("TOP = 1")
    (tmp_path / "tops.py").write_text("from limits import TOP\ndef top(run):\n    return TOP")
    file = write_sweep(tmp_path, "[analyses.top]\nfunction = 'tops:top'")
    expected_jobs = Plan(file).jobs
    monkeypatch.syspath_prepend(tmp_path)
    imported = importlib.import_module("tops")
    try:
        assert Plan(file).jobs == expected_jobs
        (tmp_path / "limits.py").write_text("TOP = 22")
        edited = Plan(file)
        assert edited.jobs != expected_jobs
        assert edited.context.call_function("tops:top", None, {}) == 22
        assert sys.modules["tops"] is imported
    finally:
        del sys.modules["tops"], sys.modules["limits"]


def test_data_symlinks_are_followed(tmp_path):
    for name in ("far/data/a/1.csv", "far/data/.hidden/1.csv", "far/b/1.csv", "data/c/1.csv"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("1\n2\n3\n")
    (tmp_path / "far/data/b").symlink_to("../b")
    (tmp_path / "far/sweeps").mkdir()
    (tmp_path / "near").symlink_to("far/sweeps")
    (file := tmp_path / "near/sweep.toml").write_text(
        "name = 'Links'\nreservoir = 'ring'\ndevice = 'mock://'\ndata.path = '../data'"
    )
    shipped_names = {name.partition("/")[2] for name in Plan(file).files}
    assert shipped_names == {"data/a/1.csv", "data/b/1.csv"}


def test_loadable_designs_use_one_compile_per_seed(tmp_path):
    rest = "[build]\n[[points]]\nk = [2, 3]\np = [0.3, 0.5]"
    for design, compile_count in (("loadable = true", 3), ("", 12)):
        stages = sweep.dry_run(write_sweep(tmp_path, rest, design=design))["stages"]
        assert stages == {"reservoir": {"open": compile_count}, "experiment": {"open": 12}}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds = 3", "seed = 3", "'seed' is unknown"),
        ("seeds = 3", "seeds = 1_000_000_000", "1 to 1,000,000 jobs"),
        ("seeds = 3", "seeds = []", "1 to 1,000,000 jobs"),
        ("seeds = 3", "format_version = 2", "Upgrade rclab"),
        ("seeds = 3", "seeds 3", "line 5"),
        ("nodes = 16", "nodez = 16", "'nodez' is unknown"),
        (
            "nodes = 16",
            "nodes = '16'",
            'design.nodes .* Expected an integer, not "16"',
        ),
        ("nodes = 16", "nodes = 16.5", "design.nodes"),
        ("nodes = 16", "preset = [1]", "design.preset"),
        ("nodes = 16", "classes = true", "design.classes"),
        ("nodes = 16", "samples = 'x'", "samples"),
        ("nodes = 16", "preset = 'small'\nsamples = '30'", "design.samples"),
        ("inputs = 4", "inputs = '4'", "data.inputs"),
        ("samples = 30", "samples = [30]", "record: samples"),
        ("seeds = 3", "attempts = 'x'", "attempts"),
        ("dynamics]", "memory]\nridge = '1'", "analyses.memory.ridge"),
        ("dynamics]", "dynamics]\n[[points]]\np = [0.5, '0.6']", "design.p"),
        ("dynamics]", "dynamics]\n[[points]]\ndevice.jitter_ns = ['x']", "jitter_ns"),
        ("nodes = 16", "seed = 1", "seeds = N"),
        ("mock://", "mock://?jiter_ns=1", "'jiter_ns' is unknown"),
        ("mock://", "moc://", "mock://"),
        ("inputs = 4", "input = 4", "inputs, seed"),
        ("inputs = 4", "path = 'absent'", "does not exist"),
        ("random-states", "random", "random-states"),
        ("random-states", "absent:function", "No module named 'absent'"),
        ("repeats = 2", "repeats = 1", "repeats = 2"),
        ("samples = 30", "samples = 201", "at most"),
        ("samples = 30", "samples = 10", "21 samples"),
        ("dynamics]", "dynamic]", "dynamics"),
        ("dynamics]", "memory]", "labels"),
        ("dynamics]", "dynamics]\nridge = 1", "ridge"),
        ("dynamics]", "dynamics]\n[[points]]\np = [0.5, 0.9]", "at p = 0.9"),
        ("dynamics]", "dynamics]\n[[points]]\np = {from = 0.8, to = 0.9, random = true}", "0.75"),
        ("dynamics]", "dynamics]\n[[points]]\np = {from = 0, to = 1, steps = 5}", "0.0 and 1.0"),
        (
            "dynamics]",
            "dynamics]\n[[points]]\np = {from = 0, to = 1, random = true}",
            "0.0 and 1.0",
        ),
        ("dynamics]", "dynamics]\n[[points]]\np = {from = 0.1, to = 0.5}", "steps = N"),
        ("dynamics]", "dynamics]\n[[points]]\np = []", "no values"),
    ],
    ids=[
        "unknown_top_level_key",
        "too_many_jobs",
        "no_seeds",
        "newer_format",
        "toml_syntax",
        "unknown_design_key",
        "nodes_string",
        "nodes_float",
        "preset_list",
        "classes_bool",
        "samples_string",
        "preset_samples_string",
        "data_option_type",
        "record_option_type",
        "attempts_type",
        "analysis_option_type",
        "parameter_type",
        "device_option_type",
        "design_seed",
        "unknown_device_option",
        "unknown_device_scheme",
        "unknown_data_option",
        "missing_data_file",
        "unknown_generator",
        "missing_module",
        "too_few_repeats",
        "too_many_samples",
        "too_few_samples",
        "unknown_analysis",
        "missing_labels",
        "unknown_analysis_option",
        "list_value_out_of_range",
        "random_value_out_of_range",
        "integer_steps",
        "integer_random_range",
        "range_without_steps",
        "empty_list",
    ],
)
def test_invalid_sweep_file_is_rejected_before_any_output(tmp_path, old, new, message):
    file = write_sweep(tmp_path)
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(RclabError, match=message):
        sweep.run_sweep(file, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_ring_sweep_values_are_type_checked(tmp_path):
    def run_dry(design="nodes = 20\nfan_in = 1", data="column = ['a']\nhorizon = [1, 2]"):
        top = 'name = "t"\nreservoir = "ring"\ndevice = "mock://"'
        file.write_text(f"{top}\n[design]\n{design}\n[data]\npath = 'a.csv'\n{data}")
        return sweep.dry_run(file)

    file = tmp_path / "sweep.toml"
    (tmp_path / "a.csv").write_text("a\n" + "".join(f"{i % 7}\n" for i in range(200)))
    assert run_dry()["jobs"] == {"open": 2}
    for invalid_tables, message in [
        ({"design": 'nodes = "20"'}, "design.nodes"),
        ({"design": 'tail = "0.1"'}, "design.tail"),
        ({"data": "horizon = ['1']"}, "data.horizon"),
        ({"data": "column = 1.5"}, "data.column"),
    ]:
        with pytest.raises(RclabError, match=message):
            run_dry(**invalid_tables)


def test_bom_and_crlf_do_not_change_the_plan(tmp_path):
    expected_key = Plan(file := write_sweep(tmp_path)).key
    file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    assert Plan(file).key == expected_key


def test_example_files_are_valid(tmp_path, digits):
    (tmp_path / "mnist").mkdir()
    header = bytes([0, 0, 8, 3, 0, 0, 0, 50, 0, 0, 0, 8, 0, 0, 0, 8])
    (tmp_path / "mnist/train-images-idx3-ubyte").write_bytes(header + digits.images[:50].tobytes())
    labels = bytes([0, 0, 8, 1, 0, 0, 0, 50, *digits.labels[:50]])
    (tmp_path / "mnist/train-labels-idx1-ubyte").write_bytes(labels)
    points = {
        file.stem: sweep.dry_run(shutil.copy(file, tmp_path))["stages"]["experiment"]["open"]
        for file in EXAMPLES.glob("sweep-*.toml")
    }
    assert points == {
        "sweep-small": 24,
        "sweep-dynamics": 6000,
        "sweep-mnist": 800,
        "sweep-image-size": 84,
        "sweep-ring": 96,
    }


def test_remote_scheduler_requires_tls():
    """The check only parses the address: it resolves no name and opens no socket."""
    for address in ("tcp://127.0.0.1:1", "localhost:1", "tcp://[::1]:1", "tls://head.invalid:1"):
        require_secure_address(address)
    for address in ("tcp://head.invalid:1", "127.0.0.1.invalid:1", "127.0.0.1"):
        with pytest.raises(RclabError, match="tls://"):
            require_secure_address(address)


def test_missing_extra_error_names_the_install_command():
    script = "import sys; sys.modules['distributed'] = None; from rclab_hw.cli import main; main()"
    command = [sys.executable, "-c", script, "sweep", "status", "."]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode
    assert result.stderr.count("\n") == 1
    assert "pip install '.[sweep]'" in result.stderr


def test_build_key_depends_on_non_default_board_and_seed(tmp_path):
    def get_compile_job(table):
        plan = Plan(write_sweep(tmp_path, f"[build]\n{table}"))
        key, spec = next(iter(plan.specs.items()))
        return key, spec.resource

    assert get_compile_job("") == ("57e433aed6ef01ac8fb1", "quartus")  # As in rclab 0.1.0.
    assert get_compile_job("board = 'de2-115'") == get_compile_job("")
    others = [get_compile_job(f"board = 'ulx3s-85f'\nseed = {seed}") for seed in (1, 2)]
    assert len({*others, get_compile_job("")}) == 3 and others[0][1] == "ecp5"
    with pytest.raises(RclabError, match="boards are de2-115, ulx3s-85f"):
        get_compile_job("board = 'ulx'")
