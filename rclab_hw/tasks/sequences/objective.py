"""The search objective for sequences: leave-one-out error on part of the training sequences."""

from rclab_hw.data.options import SequenceOptions
from rclab_hw.data.sequences import SequenceData, load_sequences
from rclab_hw.errors import DataError
from rclab_hw.preprocessing.sequence_identifiers import SequenceIdentifiers
from rclab_hw.preprocessing.sequences import SequencePreprocessor
from rclab_hw.readout.classification import pooled
from rclab_hw.readout.classification.classifier import encode_classes
from rclab_hw.readout.classification.pooling import POOLINGS
from rclab_hw.reservoirs.base import Design, SeriesDesign
from rclab_hw.reservoirs.search import Objective
from rclab_hw.runs.options import SearchOptions
from rclab_hw.tasks.candidates import CandidateBoard
from rclab_hw.tasks.sequences.records import SequenceRecords

_MAX_SEQUENCES, _MIN_SEQUENCES = 300, 12

_MAX_SAMPLES = 100_000


class SequenceObjective(Objective):
    """Uses three quarters of the sequences at most, so that `train` has others to score.

    Every candidate gets the scale and the pooling that suit the first design.
    """

    metric_name = "squared_error"

    def __init__(self, design: SeriesDesign, data: SequenceData, options: SearchOptions) -> None:
        super().__init__(design)
        sequences = load_sequences(data, design.inputs, options.select_options(SequenceOptions))
        self.schema = sequences.schema.to_dict()
        if (labels := sequences.labels) is None:
            raise DataError("A search requires labelled sequences, but the data has no labels.")
        encode_classes(labels)
        identifiers = SequenceIdentifiers.from_sequences(sequences)
        distinct_rows = pooled.find_distinct_rows(labels, identifiers.compute_groups())
        if len(distinct_rows) < _MIN_SEQUENCES:
            raise DataError(f"A search requires {_MIN_SEQUENCES} distinct sequences or more.")
        sequence_count = min(3 * len(distinct_rows) // 4, _MAX_SEQUENCES)
        selected_rows = distinct_rows[
            pooled.sample_stratified_rows(labels[distinct_rows], sequence_count)
        ]
        self._sequences, self._labels = sequences[selected_rows], labels[selected_rows]
        search_identifiers = SequenceIdentifiers.from_design(design)
        self._seen = identifiers.select_rows(selected_rows).merge_with(search_identifiers)
        self.step_count, self.feature_count = (
            int(self._sequences.lengths.sum()),
            design.identity.nodes,
        )
        self._preprocessor, self._poolings = SequencePreprocessor.fit(design, sequences), POOLINGS
        self._board = CandidateBoard(options.device or "mock://", design)
        self.source = self._board.source
        initial_choice = self._validate_design(design)
        self._preprocessor = self._preprocessor.select_scale(initial_choice.view)
        self._poolings = {initial_choice.pooling: POOLINGS[initial_choice.pooling]}
        self.samples = self._preprocessor.encode_steps(self._sequences)[1][:_MAX_SAMPLES]

    def evaluate_design(self, design: Design, *, is_near_best: bool = False) -> float:
        if (error := self._validate_design(design).error) < self.best_error:
            self.best, self.best_error = design, error
        return error

    def get_extra_metrics(self) -> dict[str, float]:
        return {"sequences": len(self._sequences)}

    def get_best_design(self) -> Design:
        design: Design = self.best
        return design.replace(searched={"task": "sequences", **self._seen.to_search_notes()})

    def close(self) -> None:
        self._board.close()

    def _validate_design(self, design: Design) -> pooled.Choice:
        board = self._board.load_candidate(design, design.identity.max_length)
        features = SequenceRecords.from_device(board, self._sequences, self._preprocessor).pooled
        return pooled.select_hyperparameters(features, self._labels, self._poolings)
