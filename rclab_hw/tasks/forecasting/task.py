"""The forecasting task's entry points for user data: preprocessing and the search objective."""

from typing import TYPE_CHECKING

from rclab_hw.data.dataset import SeriesDataset
from rclab_hw.data.options import SeriesOptions
from rclab_hw.data.series import SeriesData
from rclab_hw.preprocessing.series import Series, SeriesPreprocessor
from rclab_hw.reservoirs.base import SeriesDesign
from rclab_hw.runs.options import LoadOptions
from rclab_hw.runs.stimulus import Stimulus
from rclab_hw.tasks.forecasting import fit_preprocessor
from rclab_hw.tasks.forecasting.leakage import SearchRecord
from rclab_hw.tasks.forecasting.loading import load_training_data

if TYPE_CHECKING:
    from rclab_hw.tasks.forecasting.objective import ForecastObjective


def build_series_stimulus(design: SeriesDesign, data: SeriesData, options: LoadOptions) -> Stimulus:
    """Read `data`, fit a preprocessor on its training split, and encode all of it."""
    dataset = load_training_data(design, data, options.select_options(SeriesOptions))
    return _fit_with_options(design, dataset, options).transform(dataset)


def preprocess_series_data(design: SeriesDesign, data: SeriesData, options: LoadOptions) -> Series:
    """Like `build_series_stimulus`, for callers that train without a run file."""
    dataset = load_training_data(design, data, options.select_options(SeriesOptions))
    return _fit_with_options(design, dataset, options).preprocess_dataset(dataset)


def create_series_objective(
    design: SeriesDesign, series: Series, free_run: int
) -> "ForecastObjective":
    """Return the search objective: the error of free runs of `free_run` steps, or of one step."""
    from rclab_hw.tasks.forecasting.free_run.objective import FreeRunObjective
    from rclab_hw.tasks.forecasting.objective import ForecastObjective

    if free_run:
        return FreeRunObjective(design, series, free_run)
    return ForecastObjective(design, series)


def _fit_with_options(
    design: SeriesDesign, dataset: SeriesDataset, options: LoadOptions
) -> SeriesPreprocessor:
    horizon = options.horizon
    if horizon is None and options.target_data is not None and not SearchRecord.from_design(design):
        horizon = 0  # Two files pair each input with its own response.
    return fit_preprocessor(
        design,
        dataset,
        horizon=horizon,
        train_fraction=options.train_fraction,
        difference=options.difference,
    )
