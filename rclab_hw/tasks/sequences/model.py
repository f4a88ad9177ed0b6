"""A trained sequence classifier."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.data.options import SequenceOptions
from rclab_hw.data.sequences import SequenceData, load_sequences
from rclab_hw.device.driver import Device
from rclab_hw.device.protocol import Configuration
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.sequence_identifiers import SequenceIdentifiers
from rclab_hw.preprocessing.sequence_signatures import SIGNATURE_DTYPE
from rclab_hw.preprocessing.sequences import SequencePreprocessor
from rclab_hw.readout.classification.pooled import PooledClassifier
from rclab_hw.readout.classification.pooling import STATISTIC_COUNT
from rclab_hw.reservoirs.base import SeriesDesign
from rclab_hw.runs import Run
from rclab_hw.runs.model import Prediction, StoredModel
from rclab_hw.runs.options import PredictOptions
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.wording import option
from rclab_hw.tasks.classification import ClassificationModel, LabelledRecords
from rclab_hw.tasks.sequences.records import SequenceRecords


@dataclass(frozen=True, repr=False)
class SequenceModel(ClassificationModel):
    """A readout of pooled states, with two baselines: of the pooled input, and of its steps."""

    task = "sequences"
    baseline_descriptions = (
        "the same readout of the pooled input",
        "the same readout of the raw steps",
    )

    design: SeriesDesign
    preprocessor: SequencePreprocessor
    """With the one scale that validation chose."""
    readout: PooledClassifier
    baseline: PooledClassifier
    """A baseline's view is 1 if it standardizes each sequence by itself, or else 0."""
    raw_baseline: PooledClassifier
    training_identifiers: SequenceIdentifiers
    """The sequences that trained it, or that a search for its design used."""

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Self:
        design, settings = stored.design, stored.settings
        assert isinstance(design, SeriesDesign)
        classes, preprocessor = (
            np.array(settings["classes"]),
            SequencePreprocessor(**settings["feeding"]),
        )
        counts = tuple(map(len, asdict(preprocessor).values()))
        if counts != (expected_counts := (design.inputs, design.inputs, 1, 1)):
            raise ValueError(
                f"the lists in 'feeding' have lengths {counts}; expected {expected_counts}"
            )

        def restore_classifier(name: str, *shape: int) -> PooledClassifier:
            return PooledClassifier(
                classes,
                settings[f"{name}_view"],
                settings[f"{name}_pooling"],
                stored.get_array(f"{name}_weights", *shape, len(classes)),
                stored.get_array(f"{name}_intercepts", len(classes)),
                float(settings[f"{name}_ridge"]),
            )

        raw_length = stored.arrays["raw_baseline_weights"].shape[1] // design.inputs
        signatures = stored.arrays.get("seen_signatures", np.empty(0))
        return cls(
            design,
            stored.report,
            preprocessor,
            restore_classifier("readout", STATISTIC_COUNT, design.identity.nodes),
            restore_classifier("baseline", STATISTIC_COUNT, design.inputs),
            restore_classifier("raw_baseline", 1, raw_length * design.inputs),
            SequenceIdentifiers(
                stored.arrays["seen_digests"], signatures.reshape(-1, *SIGNATURE_DTYPE.shape)
            ),
        )

    @property
    def classes(self) -> Array:
        return self.readout.classes

    def predict_run(self, run: Run, progress: Progress = silent) -> Prediction:
        run_preprocessor, model_preprocessor = (
            SequencePreprocessor(**run.notes["feeding"]),
            self.preprocessor,
        )
        views = list(zip(run_preprocessor.scales, run_preprocessor.alone, strict=True))
        trained_view = model_preprocessor.scales[0], model_preprocessor.alone[0]
        centre_tolerances = 1e-6 * np.array(model_preprocessor.deviations)
        has_same_scaling = (
            np.allclose(
                run_preprocessor.deviations, model_preprocessor.deviations, rtol=1e-9, atol=0
            )
            and np.allclose(
                run_preprocessor.centres, model_preprocessor.centres, rtol=0, atol=centre_tolerances
            )
            and trained_view in views
        )
        if not has_same_scaling:
            raise DataError(
                f"{run.path} differs from the model's training run in its input scaling. "
                f"Pass the original sequences with {option('data')} and {option('device')}."
            )
        records = SequenceRecords.from_run(run, progress)
        prediction = self._classify_states(run.source, records, views.index(trained_view))
        prediction.report["run_complete"] = run.complete
        return prediction

    def predict_data(
        self,
        device: Device,
        data: SequenceData,
        options: PredictOptions = PredictOptions(),
        progress: Progress = silent,
    ) -> Prediction:
        device.load(self.design, readout=self.chip_configuration() if options.on_chip else None)
        data_options = options.select_options(SequenceOptions)
        sequences = load_sequences(data, self.design.inputs, data_options, self.schema)
        records = SequenceRecords.from_device(device, sequences, self.preprocessor, progress)
        return self._classify_states(device.source, records, view=0)

    def chip_configuration(self) -> Configuration:
        raise UsageError(
            "The sequence readout runs only on the host: the chip does not pool its states."
        )

    def serialize_contents(self) -> tuple[Mapping[str, Array], Mapping[str, Any]]:
        arrays: dict[str, Array] = {
            "seen_digests": self.training_identifiers.digests,
            "seen_signatures": self.training_identifiers.signatures,
        }
        settings = {"classes": self.classes.tolist(), "feeding": asdict(self.preprocessor)}
        classifiers = {
            "readout": self.readout,
            "baseline": self.baseline,
            "raw_baseline": self.raw_baseline,
        }
        for name, classifier in classifiers.items():
            arrays[f"{name}_weights"] = classifier.weights
            arrays[f"{name}_intercepts"] = classifier.intercepts
            settings[f"{name}_view"] = classifier.view
            settings[f"{name}_pooling"] = classifier.pooling
            settings[f"{name}_ridge"] = classifier.ridge
        return arrays, settings

    def _classify_states(self, source: str, records: SequenceRecords, view: int) -> Prediction:
        sequences = records.sequences

        def predict_baselines() -> tuple[Array, Array]:
            raw_length = self.raw_baseline.weights.shape[1] // self.design.inputs
            pooled_inputs = records.pool_inputs(per_sequence=self.baseline.view == 1)
            raw_inputs = records.resample_inputs(raw_length, self.raw_baseline.view == 1)
            return self.baseline.predict(pooled_inputs), self.raw_baseline.predict(raw_inputs)

        labelled_records = None
        if sequences.labels is not None:
            is_known = SequenceIdentifiers.from_sequences(sequences).is_among(
                self.training_identifiers
            )
            labelled_records = LabelledRecords(sequences.labels, is_known, np.ones_like(is_known))
        scores = self.readout.compute_scores(records.pooled[:, view])
        return self.build_prediction(source, scores, labelled_records, predict_baselines, sequences)
