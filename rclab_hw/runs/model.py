"""Trained models of any kind, and their files."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from rclab_hw import __version__
from rclab_hw.arrays import Array
from rclab_hw.data.schema import Schema
from rclab_hw.device.driver import Device
from rclab_hw.device.protocol import Configuration
from rclab_hw.reservoirs import design_from_json
from rclab_hw.reservoirs.base import Design
from rclab_hw.runs import Run
from rclab_hw.runs.migrations.schemas import add_schema
from rclab_hw.runs.options import PredictOptions
from rclab_hw.support import hdf5
from rclab_hw.support.files import StrPath
from rclab_hw.support.progress import Progress, silent

MODEL_FORMAT_VERSION = 3

Report = dict[str, Any]
"""Metrics as JSON values, with their `source`."""


def add_caution(report: Report, sentence: str) -> None:
    """Append `sentence` to the `caution` entry of `report`."""
    report["caution"] = f"{report.get('caution', '')} {sentence}".lstrip()


@dataclass(frozen=True)
class Prediction:
    """A model's predictions as named columns, and their scores where the truth is known."""

    columns: Mapping[str, Array]
    report: Report

    def __repr__(self) -> str:
        row_count = len(next(iter(self.columns.values())))
        return f"<Prediction: {row_count:,} rows of {', '.join(self.columns)}, and a report>"


@dataclass(frozen=True)
class Provenance:
    """What recorded a model's training run."""

    source: str = "mock"
    build: str = ""
    """Empty if it is unknown, as the bitstream's hash may be."""
    bitstream_sha256: str = ""


@dataclass(frozen=True)
class Model(ABC):
    """A design with its trained readout. Get one from `train` or `load_model`.

    >>> model = rclab_hw.train(ring_run)
    >>> model.report["source"], model.report["scored_steps"]
    ('mock', 250)
    >>> model.save("model.h5")
    """

    task: ClassVar[str]

    design: Design
    report: Report
    """How it was trained, on what source, and how it scored."""
    schema: Schema = field(default_factory=Schema, kw_only=True)
    """How the training data was read. New data is read identically and validated against it."""
    provenance: Provenance = field(default=Provenance(), kw_only=True)

    def __repr__(self) -> str:
        keys = self.report.keys() & {"accuracy", "baseline_accuracy", "nmse", "baseline_nmse"}
        scores = "".join(f", {name}={self.report[name]:.3g}" for name in sorted(keys, key=len))
        return f"<{type(self).__name__} of {self.design!r}, source={self.report['source']}{scores}>"

    def is_for(self, source: str, build: str, bitstream_sha256: str = "") -> bool | None:
        """Whether a run or a board has the build that trained this. None if that is unknown."""
        provenance = self.provenance
        if self.design.is_exact:
            return True
        if provenance.build and build:
            return provenance.build == build
        if (provenance.source == "board") != (source == "board"):
            return False
        if bitstream_sha256 and provenance.bitstream_sha256:
            return bitstream_sha256 == provenance.bitstream_sha256
        return None

    @abstractmethod
    def predict_run(self, run: Run, progress: Progress = silent) -> Prediction:
        """Predict from recorded states."""

    @abstractmethod
    def predict_data(
        self,
        device: Device,
        data: Any,
        options: PredictOptions = PredictOptions(),
        progress: Progress = silent,
    ) -> Prediction:
        """Send data through a device, and predict from its response."""

    @abstractmethod
    def chip_configuration(self) -> Configuration:
        """Return the quantized readout, for `Device.load(readout=...)`."""

    @abstractmethod
    def serialize_contents(self) -> tuple[Mapping[str, Array], Mapping[str, Any]]:
        """Return the numeric arrays, and the JSON settings, from which the model can be restored.

        A Path among the settings is stored relative to the model file, to omit the home directory.
        """

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write the model as HDF5."""
        arrays, settings = self.serialize_contents()
        settings = {**settings, "schema": self.schema.to_dict()}
        attributes = {
            "content": "rclab model",
            "format_version": MODEL_FORMAT_VERSION,
            "task": self.task,
            "rclab_version": __version__,
            "design": self.design.to_json(),
            "settings": json.dumps(
                settings, default=partial(_format_relative_path, Path(path).parent)
            ),
            "report": json.dumps(self.report),
        }
        hdf5.write_file(path, arrays, attributes, force=force)


@dataclass(frozen=True)
class StoredModel:
    """What a model file contains."""

    design: Design
    report: Report
    arrays: Mapping[str, Array]
    settings: Mapping[str, Any]
    task: str | None
    """None in format 1, where the design determines the task."""
    directory: Path

    @property
    def provenance(self) -> Provenance:
        fields = (self.report.get(key) or "" for key in ("source", "build", "bitstream_sha256"))
        return Provenance(*map(str, fields))

    def get_array(self, name: str, *shape: int | None) -> Array:
        """Return a finite array of this shape, in which None is any length."""
        array = self.arrays[name]
        sizes = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(
            expected_size not in (None, size) for expected_size, size in sizes
        ):
            raise ValueError(f"dataset '{name}' has shape {array.shape}; expected {shape}")
        if not np.isfinite(array).all():
            raise ValueError(f"dataset '{name}' contains NaN or infinity")
        return array


@contextmanager
def open_stored_model(path: StrPath) -> Iterator[StoredModel]:
    """Read a model file. Any error inside the block is reported as file corruption."""
    with hdf5.open_file(path, "model", MODEL_FORMAT_VERSION) as file, file:
        settings, report = (json.loads(file.attrs[name]) for name in ("settings", "report"))
        arrays = {name: dataset[()] for name, dataset in hdf5.get_datasets(file).items()}
        if int(file.attrs["format_version"]) < 3:
            from rclab_hw.runs.migrations.series import migrate_forecast_model

            arrays, settings = migrate_forecast_model(arrays, add_schema(settings), report)
        yield StoredModel(
            design_from_json(file.attrs["design"], path),
            report,
            arrays,
            settings,
            file.attrs.get("task"),
            Path(path).absolute().parent,
        )


def _format_relative_path(directory: Path, file: Path) -> str:
    try:
        return Path(os.path.relpath(file.resolve(), directory.resolve())).as_posix()
    except ValueError:  # It is on another of Windows' drives.
        return file.name
