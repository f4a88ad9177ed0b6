"""Escaping of names that contain control characters or are not UTF-8."""

import csv
import os
import sys

import pytest
from PIL import Image

from rclab_hw.cli.output import print_report
from rclab_hw.reservoirs.boolean.networks import random_network

NAMES = ["red\x1b[31m", "two\rlines", os.fsdecode(b"caf\xe9")]


def is_printable(text):
    return text.replace("\n", "").isprintable()


@pytest.mark.skipif(sys.platform != "linux", reason="Other file systems reject these names.")
def test_control_characters_in_paths_are_escaped_in_all_output(rclab, tmp_path, digits):
    for index, image in enumerate(digits.images[:18]):
        (directory := tmp_path / NAMES[2] / NAMES[index % 3]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(directory / f"{NAMES[2]}{index}.png")
    random_network(8, samples=4, encoding={"size": 4}).save(tmp_path / "net.json")
    device_options = ("--device", "mock://", "--data", NAMES[2])
    results = [
        rclab("acquire", "net.json", *device_options, "-o", f"{NAMES[2]}.h5"),
        rclab("train", f"{NAMES[2]}.h5", "--folds", 0, "-o", NAMES[0]),
        rclab("predict", NAMES[0], *device_options, "-o", "predictions.csv"),
        rclab("train", NAMES[0], succeeds=False),
    ]
    assert all(is_printable(result.stdout + result.stderr) for result in results)
    assert r"two\rlines" in results[2].stdout
    with (tmp_path / "predictions.csv").open(newline="", encoding="utf-8") as file:
        true_labels = [row["true"] for row in csv.DictReader(file)]
    assert true_labels == 6 * [r"caf\udce9", *NAMES[:2]]


def test_report_keys_and_values_are_escaped(capsys):
    print_report(
        {"a\x9bb": {"c\x07": ["\x1b]0;title\x07", "x\u202ey"]}, "Höhe": "日本\n"}, as_json=False
    )
    assert capsys.readouterr().out.splitlines() == [
        r"a\x9bb",
        r"  c\x07  \x1b]0;title\x07 x\u202ey",
        r"Höhe     日本\n",
    ]


def test_report_wraps_sentences_but_not_paths(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    path = "my runs/" * 9
    print_report(
        {"verdict": "The reservoir adds nothing here, as the pixels do better.", "run": path}, False
    )
    assert capsys.readouterr().out.splitlines() == [
        "verdict  The reservoir adds nothing here, as the",
        "         pixels do better.",
        f"run      {path}",
    ]
