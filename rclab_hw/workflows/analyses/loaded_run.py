"""A Boolean network's run, loaded into memory for analysis."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rclab_hw.arrays import Array, Bytes
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.image_identifiers import get_searched_images
from rclab_hw.preprocessing.images import ImageRecords
from rclab_hw.reservoirs.boolean.design import BooleanDesign
from rclab_hw.runs import Run
from rclab_hw.support.wording import option

MAX_STATE_BYTES = 1 << 32


def format_design_type_error(analysis_name: str = "This analysis") -> str:
    return (
        f"{analysis_name} applies only to Boolean networks that take images. "
        "For a reservoir that takes series, use the capacity analysis."
    )


@dataclass(frozen=True)
class LoadedRun:
    design: BooleanDesign
    source: str
    states: Bytes
    records: ImageRecords

    @classmethod
    def from_run(cls, run: "Run | LoadedRun", samples: int | None = None) -> Self:
        """Load the first `samples` samples of each record, or all of them if it is None."""
        design = run.design
        if not isinstance(design, BooleanDesign):
            raise DataError(format_design_type_error())
        if samples is not None and samples < 1:
            raise UsageError(f"{option('samples')} must be 1 or more, not {samples}.")
        record_count, record_length = run.states.shape[:2]
        if not record_count:
            raise DataError(f"The run has no records. Complete it with {option('resume', True)}.")
        sample_count = min(record_length, samples or record_length)
        if record_count * sample_count * design.word_bytes > MAX_STATE_BYTES:
            raise DataError(
                f"{record_count:,} records of {sample_count:,} samples exceed the limit of 4 GB. "
                f"Reduce {option('samples')}."
            )
        records = ImageRecords.from_run(run) if isinstance(run, Run) else run.records
        return cls(design, run.source, np.asarray(run.states[:, :samples]), records)

    @property
    def sample_count(self) -> int:
        return int(self.states.shape[1])

    @property
    def labels(self) -> Array:
        if self.records.labels is None:
            raise DataError("This analysis requires labelled images, but the data has no labels.")
        return self.records.labels

    def select_evaluation_records(self) -> Self:
        """Exclude augmented copies, and the images that the design search used."""
        records = self.records
        is_selected = records.get_original_mask() & ~records.is_among(
            get_searched_images(self.design)
        )
        if is_selected.all():
            return self
        if not is_selected.any():
            raise DataError(
                f"The design was searched on all {len(is_selected):,} images of this data. "
                "Analyse it on held-out images."
            )
        return replace(
            self, states=self.states[is_selected], records=records.select_rows(is_selected)
        )
