"""A trained image classifier."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.data.images import ImageData, ImageDataset, load_images
from rclab_hw.data.options import ExampleOptions
from rclab_hw.device.driver import Device
from rclab_hw.device.protocol import Configuration
from rclab_hw.errors import DataError
from rclab_hw.preprocessing.image_identifiers import ROW_DTYPES, ImageIdentifiers
from rclab_hw.preprocessing.images import THUMBNAIL_SIDE, ImageRecords
from rclab_hw.readout.classification.chip import ChipClassifier
from rclab_hw.readout.classification.classifier import Classifier
from rclab_hw.readout.classification.levels import LevelClassifier
from rclab_hw.reservoirs.base import ImageDesign
from rclab_hw.runs import Run
from rclab_hw.runs.migrations.image_models import is_format_1_training_data
from rclab_hw.runs.model import Prediction, StoredModel
from rclab_hw.runs.options import PredictOptions
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.rows import iterate_slices
from rclab_hw.support.wording import option
from rclab_hw.tasks.classification import ClassificationModel, LabelledRecords


@dataclass(frozen=True, repr=False)
class ImageModel(ClassificationModel):
    """A readout of the network's states, and as baselines the same readout of its input."""

    task = "images"
    baseline_descriptions = ("a linear readout of its input bits", "ridge on the raw pixels")

    design: ImageDesign
    readout: Classifier
    baseline: Classifier
    raw_baseline: Classifier | None = None
    """Ridge on the grey pixels, if the training run kept those."""
    training_identifiers: ImageIdentifiers = field(default_factory=dict)
    """The images that trained it, or that a search for its design used."""
    keeps_brightness: bool = False
    """The argument of `convert_to_grey` for its training images."""
    opening_sha256: str = ""
    """Identifies the training data of a model that has no `seen`."""

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Self:
        design, classes = stored.design, np.array(stored.settings["classes"])
        assert isinstance(design, ImageDesign)

        def restore_classifier(
            name: str, feature_count: int, classifier_type: type[Classifier]
        ) -> Classifier:
            weights = stored.get_array(f"{name}_weights", None, feature_count, len(classes))
            intercepts = stored.get_array(f"{name}_intercepts", len(classes))
            return classifier_type(
                classes, weights, intercepts, float(stored.settings[f"{name}_ridge"])
            )

        empty_inputs = np.zeros(
            (0, *design.create_layout(design.identity, 1).input.shape), np.uint8
        )
        state_bits, input_bits = (
            8 * empty_inputs.shape[2],
            8 * design.extract_distinct_bits(empty_inputs).shape[2],
        )
        has_raw_baseline = "raw_weights" in stored.arrays
        return cls(
            design,
            stored.report,
            restore_classifier("readout", state_bits, Classifier),
            restore_classifier("baseline", input_bits, Classifier),
            restore_classifier("raw", THUMBNAIL_SIDE**2, LevelClassifier)
            if has_raw_baseline
            else None,
            training_identifiers={
                name: stored.arrays[name].reshape(-1, *dtype.shape)
                for name, dtype in ROW_DTYPES.items()
                if name in stored.arrays
            },
            keeps_brightness=bool(stored.settings.get("keeps_brightness")),
            opening_sha256=stored.settings["opening_sha256"],
        )

    @property
    def classes(self) -> Array:
        return self.readout.classes

    def predict_run(self, run: Run, progress: Progress = silent) -> Prediction:
        run.validate_has_records()
        if run.notes.get("keeps_brightness", self.keeps_brightness) != self.keeps_brightness:
            raise DataError(
                f"{run.path} differs from the model's training run in its grey-level scale. "
                f"Pass the original images with {option('data')}, or record and train again."
            )
        blocks = (
            run.states[rows, : self.readout.samples] for rows in iterate_slices(range(len(run)))
        )
        prediction = self._classify_states(
            run.source, blocks, ImageRecords.from_run(run), None, progress
        )
        prediction.report["run_complete"] = run.complete
        return prediction

    def predict_data(
        self,
        device: Device,
        data: ImageData,
        options: PredictOptions = PredictOptions(),
        progress: Progress = silent,
    ) -> Prediction:
        images = load_images(
            data,
            options.select_options(ExampleOptions),
            stored=self.schema,
            keep_brightness=self.keeps_brightness,
        )
        return self.predict_images(device, images, on_chip=bool(options.on_chip), progress=progress)

    def predict_images(
        self,
        device: Device,
        images: ImageDataset,
        *,
        on_chip: bool = False,
        progress: Progress = silent,
    ) -> Prediction:
        """Classify images, on the host or with the board's own readout."""
        self.prepare_device(device, on_chip=on_chip)
        records = ImageRecords.from_images(self.design, images)
        blocks = (block.outputs for block in device.blocks(records.inputs, predict=on_chip))
        prediction = self._classify_states(device.source, blocks, records, images, progress)
        prediction.report["on_chip"] = on_chip
        return prediction

    def prepare_device(self, device: Device, *, on_chip: bool = False) -> None:
        """Set the record length to what the readout uses, and load the readout if `on_chip`."""
        length = None if device.basic else self.readout.samples
        readout = self.chip_configuration() if on_chip else None
        device.load(self.design, length=length, readout=readout)

    def compute_scores(self, outputs: Array) -> Floats:
        """Return class scores, near ±1, from a board's records or its on-chip predictions."""
        if not outputs.dtype.names:
            return self.readout.compute_scores(outputs)
        scores: Floats = outputs["scores"][:, : len(self.classes)] / self._chip_classifier.scale
        predicted_indices = np.arange(len(scores)), outputs["index"]
        scores[predicted_indices] = np.nextafter(
            scores[predicted_indices], np.inf
        )  # Saturated scores may tie.
        return scores

    def chip_configuration(self) -> Configuration:
        return self._chip_classifier.get_configuration()

    def serialize_contents(self) -> tuple[Mapping[str, Array], Mapping[str, Any]]:
        arrays: dict[str, Array] = dict(self.training_identifiers)
        settings = {
            "classes": self.classes.tolist(),
            "keeps_brightness": self.keeps_brightness,
            "opening_sha256": self.opening_sha256,
        }
        classifiers = {"readout": self.readout, "baseline": self.baseline, "raw": self.raw_baseline}
        for name, classifier in classifiers.items():
            if classifier:
                arrays[f"{name}_weights"] = classifier.weights
                arrays[f"{name}_intercepts"] = classifier.intercepts
                settings[f"{name}_ridge"] = classifier.ridge
        return arrays, settings

    @cached_property
    def _chip_classifier(self) -> ChipClassifier:
        capacity = self.design.readout
        sample_count, class_count = (capacity.samples, capacity.classes) if capacity else (0, 0)
        return ChipClassifier.from_classifier(self.readout, sample_count, class_count)

    def _find_training_data(self, records: ImageRecords) -> Array:
        if self.training_identifiers:
            return records.is_among(self.training_identifiers)
        is_known = is_format_1_training_data(
            records.inputs[:: records.repeats], self.opening_sha256
        )
        return np.full(len(records.inputs), is_known)

    def _classify_states(
        self,
        source: str,
        output_blocks: Iterable[Array],
        records: ImageRecords,
        images: ImageDataset | None,
        progress: Progress,
    ) -> Prediction:
        scores, stop = np.empty((len(records.inputs), len(self.classes))), 0
        for outputs in output_blocks:
            start, stop = stop, stop + len(outputs)
            scores[start:stop] = self.compute_scores(outputs)
            progress("Predicting", stop, len(scores))

        def predict_baselines() -> tuple[Array, Array | None]:
            baseline_labels = self.baseline.predict(
                self.design.extract_distinct_bits(records.inputs)
            )
            if not self.raw_baseline or records.pixels is None:
                return baseline_labels, None
            return baseline_labels, self.raw_baseline.predict(records.pixels[:, None])

        labelled_records = None
        if records.labels is not None:
            is_known = self._find_training_data(records)
            labelled_records = LabelledRecords(
                records.labels, is_known, records.get_original_mask()
            )
        return self.build_prediction(source, scores, labelled_records, predict_baselines, images)
