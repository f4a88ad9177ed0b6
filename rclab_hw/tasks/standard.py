"""rclab's three tasks. Each imports its implementation only when a job needs it."""

from typing import TYPE_CHECKING, Any

from rclab_hw.reservoirs.base import Design, ImageDesign, SeriesDesign
from rclab_hw.runs import Run
from rclab_hw.runs.model import Model, StoredModel
from rclab_hw.runs.options import DataOptions, LoadOptions, SearchOptions, TrainOptions
from rclab_hw.runs.stimulus import Stimulus
from rclab_hw.support.progress import Progress
from rclab_hw.tasks import Match, Task

if TYPE_CHECKING:
    from rclab_hw.reservoirs.search import Objective

_COMMON_OPTIONS = frozenset({"limit", "ignore", "decimal", "folds", "ridge", "on_chip"})
_SIGNAL_OPTIONS = frozenset({"column", "time_column", "missing"})
_CLASSIFICATION_OPTIONS = frozenset({"split", "label", "label_pattern", "device"})
_FORECAST_OPTIONS = frozenset({
    "target", "target_data", "horizon", "train_fraction", "difference", "free_run", "solver",
    "washout", "direct",
})  # fmt: skip


class SeriesTask(Task[SeriesDesign]):
    """Forecasting and system identification: a target for each step."""

    design_type = SeriesDesign
    option_names = _COMMON_OPTIONS | _SIGNAL_OPTIONS | _FORECAST_OPTIONS

    def load_stimulus(self, design: SeriesDesign, data: Any, options: LoadOptions) -> Stimulus:
        from rclab_hw.tasks.forecasting.task import build_series_stimulus

        return build_series_stimulus(design, data, options)

    def train_model(self, run: Run, options: TrainOptions, progress: Progress) -> Model:
        from rclab_hw.tasks.forecasting.training import train_forecast_model

        return train_forecast_model(run, options, progress)

    def restore_model(self, stored: StoredModel) -> Model:
        from rclab_hw.tasks.forecasting.storage import restore_forecast_model

        return restore_forecast_model(stored)

    def create_objective(
        self, design: SeriesDesign, data: Any, options: SearchOptions
    ) -> "Objective":
        from rclab_hw.tasks.forecasting.task import create_series_objective, preprocess_series_data

        return create_series_objective(
            design, preprocess_series_data(design, data, options), options.free_run or 0
        )


class ImageTask(Task[ImageDesign]):
    design_type = ImageDesign
    option_names = _COMMON_OPTIONS | _CLASSIFICATION_OPTIONS | {"augment", "samples"}

    def load_stimulus(self, design: ImageDesign, data: Any, options: LoadOptions) -> Stimulus:
        from rclab_hw.tasks.images.task import load_image_stimulus

        return load_image_stimulus(design, data, options)

    def train_model(self, run: Run, options: TrainOptions, progress: Progress) -> Model:
        from rclab_hw.tasks.images.task import train_image_model

        return train_image_model(run, options, progress)

    def restore_model(self, stored: StoredModel) -> Model:
        from rclab_hw.tasks.images.model import ImageModel

        return ImageModel.from_stored(stored)

    def create_objective(
        self, design: ImageDesign, data: Any, options: SearchOptions
    ) -> "Objective":
        from rclab_hw.tasks.images.objective import ImageObjective

        return ImageObjective(design, data, options)


class SequenceTask(Task[SeriesDesign]):
    design_type = SeriesDesign
    option_names = _COMMON_OPTIONS | _SIGNAL_OPTIONS | _CLASSIFICATION_OPTIONS | {"scale"}

    def load_stimulus(self, design: SeriesDesign, data: Any, options: LoadOptions) -> Stimulus:
        from rclab_hw.tasks.sequences.task import load_sequence_stimulus

        return load_sequence_stimulus(design, data, options)

    def train_model(self, run: Run, options: TrainOptions, progress: Progress) -> Model:
        from rclab_hw.tasks.sequences.task import train_sequence_model

        return train_sequence_model(run, options, progress)

    def restore_model(self, stored: StoredModel) -> Model:
        from rclab_hw.tasks.sequences.model import SequenceModel

        return SequenceModel.from_stored(stored)

    def create_objective(
        self, design: SeriesDesign, data: Any, options: SearchOptions
    ) -> "Objective":
        from rclab_hw.tasks.sequences.objective import SequenceObjective

        return SequenceObjective(design, data, options)

    def match_data(self, design: Design, data: Any, options: DataOptions) -> Match:
        from rclab_hw.tasks.sequences.recognition import match_sequences

        return match_sequences(design, data, options)


SERIES_TASK, IMAGE_TASK, SEQUENCE_TASK = SeriesTask(), ImageTask(), SequenceTask()
