"""The search objective that scores designs by cross-validation on the training split."""

from itertools import cycle

from rclab_hw.preprocessing.series import Series
from rclab_hw.readout.regression.moments import Samples
from rclab_hw.readout.regression.solvers import CrossValidation
from rclab_hw.reservoirs.base import Design, SeriesDesign
from rclab_hw.reservoirs.search import Objective
from rclab_hw.tasks.forecasting.filters import FOLD_COUNT
from rclab_hw.tasks.forecasting.fitting import TrainingData
from rclab_hw.tasks.forecasting.leakage import Excerpts, Fingerprint, SearchRecord

_COARSE_RIDGES = (1e-10, 1e-7, 1e-5, 1e-3)


class ForecastObjective(Objective):
    """The one-step NMSE over the last 10,000 training steps, at most."""

    metric_name = "nmse"
    free_run = 0

    def __init__(self, design: SeriesDesign, series: Series) -> None:
        super().__init__(design)
        self.schema = series.schema.to_dict() if series.schema else None
        self._data = TrainingData.from_series(series)
        self._inputs, self._targets = self._data.read_trial_data()
        self._first_step = self._data.span.stop - len(self._inputs)
        self.samples, self.step_count = self._inputs, len(self._inputs)
        self.feature_count = design.identity.nodes
        self._ridge = 0.0
        # Every tenth candidate near the best one also tries the neighbouring ridges.
        self._ridge_factors = cycle([(0.1, 1, 10), *9 * [(1,)]])

    def evaluate_design(self, design: Design, *, is_near_best: bool = False) -> float:
        assert isinstance(design, SeriesDesign)
        ridges = list(_COARSE_RIDGES)
        if is_near_best:
            ridges = [self._ridge * factor for factor in next(self._ridge_factors)]
        span = range(self._data.washout, len(self._inputs))
        samples = Samples(design.modelled_states(self._inputs), self._targets, span)
        nmse, ridge = CrossValidation.from_samples(samples, FOLD_COUNT, quantise=True).select_ridge(
            ridges
        )
        if nmse < self.best_error:
            self.best, self.best_error, self._ridge = design, nmse, ridge
        return nmse

    def get_best_design(self) -> Design:
        design: Design = self.best
        series, previous_search = self._data.series, SearchRecord.from_design(design)
        preprocessor, values = series.preprocessor, series.input_values
        span = range(self._first_step, preprocessor.split.train_steps)
        record = SearchRecord(
            inputs=preprocessor.inputs,
            targets=preprocessor.targets,
            horizons=preprocessor.split.horizons,
            train_fraction=preprocessor.split.train_steps / len(series.inputs),
            differenced=preprocessor.differenced,
            free_run=self.free_run,
            seen=[
                *(previous_search.seen if previous_search else ()),
                Fingerprint.from_rows(values, span),
            ],
            excerpts=[
                *(previous_search.excerpts if previous_search else ()),
                Excerpts.from_rows(values, span),
            ],
        )
        return design.replace(searched=record.model_dump(mode="json"))
