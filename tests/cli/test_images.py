"""The image workflow, through the CLI."""

import csv
import json
import signal
import subprocess
import sys
import time

import pytest
from PIL import Image

from rclab_hw import open_run
from rclab_hw.reservoirs.boolean.networks import random_network


def test_demo_outperforms_baseline_and_rejects_overwrite(rclab, tmp_path):
    report = json.loads(rclab("demo", "--json").stdout)
    assert report["source"] == "mock"
    assert report["accuracy"] > report["baseline_accuracy"] > 0.9
    assert Image.open(tmp_path / report["figure"]).width > 1000
    assert "--force" in rclab("demo", "--out", "rclab-demo", succeeds=False).stderr


def test_design_acquire_train_predict_classifies_digits(rclab, tmp_path, digits_file):
    rclab("design", "boolean", "--preset", "small", "--seed", 3, "-o", "net.json")
    device_options = ("--device", "mock://", "--data", digits_file)
    rclab("acquire", "net.json", *device_options, "--samples", 30, "-o", "run.h5")
    assert "baseline accuracy" in rclab("train", "run.h5", "--folds", 2, "-o", "model.h5").stdout
    test_options = ("--split", "test", "--on-chip", "-o", "predictions.csv", "--json")
    report = json.loads(rclab("predict", "model.h5", *device_options, *test_options).stdout)
    with (tmp_path / "predictions.csv").open() as file:
        is_correct = [row["predicted"] == row["true"] for row in csv.DictReader(file)]
    assert sum(is_correct) / 300 == pytest.approx(report["overall_accuracy"])
    assert report["accuracy"] > 0.85


def test_reproduce_mnist_omits_paper_accuracy_for_other_data(rclab, digits_file):
    report = json.loads(
        rclab("reproduce", "mnist", "--data", digits_file, "--seed", 1, "--json").stdout
    )
    assert report["seeds"] == [1]
    assert "paper_accuracy" not in report  # These are not the paper's images.
    assert report["accuracy_by_seed"] == [report["accuracy"]]


def count_rows(path):
    with open_run(path) as run:
        return len(run)


def test_acquire_resumes_after_sigint(rclab, tmp_path, digits_file):
    random_network().save(tmp_path / "net.json")
    arguments = ["acquire", "net.json", "--data", digits_file, "-o", "run.h5", "--device"]
    command = [sys.executable, "-m", "rclab_hw", *arguments, "mock://?rate_mb_s=0.05"]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:  # fmt: skip
        path = tmp_path / "run.h5"
        while process.poll() is None and not (path.exists() and count_rows(path)):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert "--resume" in process.stderr.read()
    assert process.returncode == 130
    report = json.loads(rclab(*arguments, "mock://", "--resume", "--json").stdout)
    with open_run(path) as run:
        assert run.complete
        assert 0 < report["recorded_now"] < len(run) == 900


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("design boolean --k 2 --p 0.9 -o x.json", "p must be from 0 to 0.75"),
        ("design boolean -o net.json", "--force"),
        ("acquire net.json --device mock:// --data nowhere -o r.h5", "nowhere does not exist"),
        ("acquire net.json --device moc:// --data DIGITS -o r.h5", "Use one of mock://"),
        ("train net.json -o net.json --force", "also an input"),
        ("train net.json -o net.json/model.h5", "not a writable directory"),
        ("train net.json -o . --force", "is a directory"),
        ("train net.json", "not an HDF5 file"),
        ("predict net.json", "both --data and --device"),
    ],
    ids=[
        "invalid p",
        "output exists",
        "missing data",
        "unknown scheme",
        "output is input",
        "parent is file",
        "output is directory",
        "not a run",
        "missing options",
    ],
)
def test_cli_error_names_cause_in_two_lines(rclab, tmp_path, digits_file, arguments, message):
    random_network().save(tmp_path / "net.json")
    words = [digits_file if word == "DIGITS" else word for word in arguments.split()]
    result = rclab(*words, succeeds=False)
    assert message in result.stderr
    assert len(result.stderr.splitlines()) <= 2
    assert not result.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["net.json"]


def test_cli_import_loads_no_heavy_library():
    code = "import sys, rclab_hw.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "PySide6"} & set(loaded)
