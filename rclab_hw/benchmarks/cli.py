"""End-to-end CLI timings, including interpreter start-up.

RCLAB_BENCH_AGAINST may name the `rclab` program of another install, to time side by side.
RCLAB_BENCH_MNIST may name a directory of MNIST's IDX files, to skip the download.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from rclab_hw.benchmarks import Measurement
from rclab_hw.tasks.benchmarks import mackey_glass
from rclab_hw.tasks.images import sample_digits
from rclab_hw.tasks.images.mnist import fetch_mnist

_STEPS = 10_000


@dataclass(frozen=True)
class _Install:
    """An `rclab` executable, and its working directory."""

    program: tuple[str, ...]
    directory: Path

    def run(self, command: str, *paths: object) -> tuple[float, str]:
        """Return the command's wall time and standard output."""
        self.directory.mkdir(exist_ok=True)
        arguments = [*self.program, *command.split(), *map(str, paths)]
        started_s = perf_counter()
        process = subprocess.run(
            arguments, cwd=self.directory, capture_output=True, text=True, check=True
        )
        return perf_counter() - started_s, process.stdout


class _Comparison:
    """Runs each command on this install and on the peer, if there is one, alternately."""

    def __init__(self, directory: Path) -> None:
        self._installs = [_Install((sys.executable, "-m", "rclab_hw"), directory / "own")]
        self.peer = ""
        self.outputs: list[str] = []
        if peer_program := os.environ.get("RCLAB_BENCH_AGAINST"):
            self._installs.append(
                _Install((str(Path(peer_program).absolute()),), directory / "other")
            )
            self.peer = self._installs[1].run("--version")[1].strip()

    def run(self, command: str, *paths: object, repeats: int = 1) -> list[float]:
        """Return each install's median wall time."""
        rounds = [
            [install.run(command, *paths) for install in self._installs] for _ in range(repeats)
        ]
        self.outputs = [output for _, output in rounds[-1]]
        return [
            median(elapsed_s for elapsed_s, _ in results) for results in zip(*rounds, strict=True)
        ]

    def parse_reports(self) -> list[Any]:
        return [json.loads(output) for output in self.outputs]

    def create_measurement(
        self, description: str, values: list[float], source: str, unit: str = "s"
    ) -> Measurement:
        return Measurement(description, values[0], unit, source, self.peer, *values[1:])


def run_suite(quick: bool) -> Iterator[Measurement]:
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        comparison = _Comparison(directory)
        for command, source in (("--help", "host"), ("demo", "model")):
            yield comparison.create_measurement(
                f"`rclab {command}`", comparison.run(command, repeats=1 if quick else 3), source
            )
        yield from _measure_series_commands(
            comparison, directory / "series.txt", repeats=1 if quick else 9
        )
        if quick:
            digits = sample_digits()[:300]
            np.savez(
                data_path := directory / "digits.npz",
                images=digits.images,
                labels=np.asarray(digits.labels),
            )
            yield from _measure_image_commands(
                comparison, data_path, "paper", "paper", small_count=100, large_count=300, repeats=1
            )
            return
        data_path = Path(os.environ.get("RCLAB_BENCH_MNIST") or fetch_mnist()).absolute()
        yield from _measure_image_commands(
            comparison,
            data_path,
            "small",
            "large",
            small_count=12_000,
            large_count=60_000,
            repeats=3,
        )
        if comparison.peer:
            comparison.run("bench boolean --json")
            rows = [report["measurements"][0] for report in comparison.parse_reports()]
            yield comparison.create_measurement(
                rows[0]["work"],
                [row["value"] for row in rows],
                "model",
                rows[0]["unit"],
            )


def _measure_series_commands(
    comparison: _Comparison, data_path: Path, repeats: int
) -> Iterator[Measurement]:
    np.savetxt(data_path, mackey_glass(_STEPS), "%.6f")
    comparison.run("design ring --preset tuned -o ring.json")
    for command, paths, source in (
        ("acquire ring.json --device mock:// -o ring.h5 --force --data", [data_path], "model"),
        ("train ring.h5 -o model.h5 --force", [], "host"),
        ("predict model.h5 --device mock:// --data", [data_path], "model"),
    ):
        description = f"`rclab {command.split()[0]}`, {_STEPS:,} samples, ring of 200"
        yield comparison.create_measurement(
            description, comparison.run(command, *paths, repeats=repeats), source
        )


def _measure_image_commands(
    comparison: _Comparison,
    data_path: Path,
    acquire_preset: str,
    train_preset: str,
    small_count: int,
    large_count: int,
    repeats: int,
) -> Iterator[Measurement]:
    def time_acquire(preset: str, image_count: int, repeats: int = 1) -> list[float]:
        comparison.run(f"design boolean --preset {preset} -o net.json --force")
        command = (
            f"acquire net.json --device mock:// -o net.h5 --force --limit {image_count} --data"
        )
        return comparison.run(command, data_path, repeats=repeats)

    description = f"`rclab acquire`, `{acquire_preset}`, {large_count:,} images"
    yield comparison.create_measurement(
        description, time_acquire(acquire_preset, large_count, repeats), "model"
    )

    time_acquire(train_preset, small_count)
    description = f"`rclab train`, `{train_preset}`, {small_count:,} images"
    yield comparison.create_measurement(description, comparison.run("train net.h5 --json"), "host")
    error_percentages = [100 * (1 - report["accuracy"]) for report in comparison.parse_reports()]
    yield comparison.create_measurement(f"{description}: errors", error_percentages, "model", "%")

    time_acquire(train_preset, large_count)
    for command in ("train --folds 0", "train"):
        description = f"`rclab {command}`, `{train_preset}`, {large_count:,} images"
        yield comparison.create_measurement(
            description, comparison.run(f"{command} net.h5"), "host"
        )
