"""A reservoir and its linear readout as one scikit-learn classifier."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from rclab_hw import reservoirs, workflows
from rclab_hw.arrays import Array, Floats, Ints, has_named_columns
from rclab_hw.data.sequences import arrays, load_sequences
from rclab_hw.device.connection import connect
from rclab_hw.preprocessing.sequence_identifiers import SequenceIdentifiers
from rclab_hw.preprocessing.sequences import SequencePreprocessor
from rclab_hw.readout.classification import pooled
from rclab_hw.readout.classification.pooling import POOLINGS
from rclab_hw.reservoirs.base import Design, SeriesDesign
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.runs.acquisition import acquire
from rclab_hw.support.files import StrPath
from rclab_hw.tasks.sequences.records import SequenceRecords


class ReservoirClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies sequences by a reservoir's response to each, from a cleared state.

    X is (sequences, steps), (sequences, steps, channels), or a list of arrays of unequal length.
    `design` is a ring or a Boolean network for series, by default the tuned ring with an input for
    each channel. With a Boolean design for images, X is images instead. The readout is a ridge
    classifier on pooled states. `scale`, `ridge` and the pooling are by default chosen by
    leave-one-out validation within X. DataFrames are read like files, so times and identifiers
    are not inputs; `schema_` shows how X was read.

    >>> rng = np.random.default_rng(0)
    >>> pitches = [0.2, 0.5] * 20
    >>> tones = [np.sin(pitch * np.arange(50, rng.integers(80, 140))) for pitch in pitches]
    >>> classifier = ReservoirClassifier().fit(tones, ["low", "high"] * 20)
    >>> classifier.predict([np.cos(0.5 * np.arange(60))]).tolist()
    ['high']
    """

    def __init__(
        self,
        design: Design | StrPath | None = None,
        device: str = "mock://",
        ridge: float | None = None,
        scale: float | None = None,
    ) -> None:
        self.design = design
        self.device = device
        self.ridge = ridge
        self.scale = scale

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Record the reservoir's response to X, and train on the labels y."""
        if has_named_columns(X) and _is_tabular(X):
            X, y = validate_data(self, X, skip_check_array=True), column_or_1d(y, warn=True)
        elif _is_tabular(X):
            X, y = validate_data(self, X, y, ensure_min_samples=2)
        else:
            X, y = _convert_tuple(X), column_or_1d(y, warn=True)
            for attribute in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(attribute, None)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        # Copy the design: it caches derived values, and `fit` must not mutate a parameter.
        design = None if self.design is None else reservoirs.load_design(self.design).model_copy()
        if design is None or isinstance(design, SeriesDesign):
            self._fit_sequences(design, X, labels)
        else:
            self._fit_images(design, X, labels)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return scores near ±1: (sequences, classes), or (sequences,) for two classes."""
        scores = self._compute_scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Array:
        """Return the class of each sequence or image."""
        indices = self._compute_scores(X).argmax(axis=1)
        return np.asarray(self.classes_[indices])

    def _fit_sequences(self, design: SeriesDesign | None, X: Any, labels: Ints) -> None:
        sequences = load_sequences((X, labels), design.inputs if design else None)
        design = design or preset_design(inputs=sequences.channel_count)
        self.design_: Design = design
        self.schema_ = sequences.schema
        preprocessor = SequencePreprocessor.fit(design, sequences, self.scale)
        with connect(self.device, design) as board:
            features = SequenceRecords.from_device(board, sequences, preprocessor).pooled
        groups = SequenceIdentifiers.from_sequences(sequences).compute_groups()
        self.readout_ = pooled.fit(features, labels, POOLINGS, groups, self.ridge)
        self.preprocessor_ = preprocessor.select_scale(self.readout_.view)

    def _fit_images(self, design: Design, X: Any, labels: Ints) -> None:
        self.design_ = design
        stimulus = workflows.load_stimulus(self.design_, (X, labels), scale=self.scale)
        with TemporaryDirectory() as directory, connect(self.device, self.design_) as board:
            acquire(board, stimulus, run := Path(directory, "run.h5"), durable=False)
            self.model_ = workflows.train(run, folds=0, ridge=self.ridge)
        self.schema_ = self.model_.schema

    def _compute_scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        if _is_tabular(X):
            X = validate_data(self, X, reset=False, skip_check_array=has_named_columns(X))
        X = _convert_tuple(X)
        if not isinstance(self.design_, SeriesDesign):
            columns = workflows.predict(self.model_, X, self.device).columns
            return np.column_stack([columns[f"score_{i}"] for i in range(len(self.classes_))])
        sequences = load_sequences(X, self.design_.inputs, stored=self.schema_)
        with connect(self.device, self.design_) as board:
            records = SequenceRecords.from_device(board, sequences, self.preprocessor_)
        return self.readout_.compute_scores(records.pooled[:, 0])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _is_tabular(X: Any) -> bool:
    """Return whether X is tabular, so that scikit-learn can validate its column count."""
    if isinstance(X, list | tuple) and X:
        return not (getattr(X[0], "ndim", 0) or arrays.has_sequence_shape(list(X)))
    is_column_of_arrays = getattr(X, "ndim", 0) == 1 and getattr(X, "dtype", None) == np.object_
    return not (is_column_of_arrays or getattr(X, "ndim", 0) > 2 or arrays.has_sequence_shape(X))


def _convert_tuple(X: Any) -> Any:
    """Convert a tuple to a list, since the readers parse a 2-tuple as (inputs, labels)."""
    return list(X) if isinstance(X, tuple) else X
