"""Training a `ForecastModel` from a preprocessed series and its reservoir states."""

from dataclasses import replace

from rclab_hw.preprocessing.series import Series
from rclab_hw.preprocessing.series_columns import compute_bounds
from rclab_hw.readout.blas import limit_blas_threads
from rclab_hw.reservoirs.base import SeriesDesign
from rclab_hw.runs import Run
from rclab_hw.runs.options import TrainOptions
from rclab_hw.support.progress import Progress
from rclab_hw.support.rows import Rows
from rclab_hw.tasks.forecasting.baseline_fitting import LONG_FILTER_RATIO, fit_baselines
from rclab_hw.tasks.forecasting.baselines import BaselineInputs
from rclab_hw.tasks.forecasting.filters import FOLD_COUNT, FilterFitter
from rclab_hw.tasks.forecasting.fitting import ForecasterFit, TrainingData, fit_forecaster
from rclab_hw.tasks.forecasting.free_run.loop import can_run_free
from rclab_hw.tasks.forecasting.free_run.trials import (
    FreeRuns,
    fit_for_free_runs,
    validate_exact_design,
)
from rclab_hw.tasks.forecasting.leakage import Excerpts, Fingerprint, SearchRecord
from rclab_hw.tasks.forecasting.model import ForecastModel, read_recorded_series


def train_forecast_model(run: Run, options: TrainOptions, progress: Progress) -> ForecastModel:
    """Fit on the training split of `run`, and score on its test split.

    `options.free_run` defaults to that of the design's search.
    """
    design, free_run = run.design, options.free_run
    assert isinstance(design, SeriesDesign)
    series = read_recorded_series(run)
    if free_run is None:
        search = SearchRecord.from_design(design)
        free_run = search.free_run if search and can_run_free(series.preprocessor) else 0
    if free_run:
        validate_exact_design(design)
    progress("Training", 0, 1)
    model = fit_model(
        design,
        series,
        run.states,
        run.source,
        washout=options.washout,
        direct=options.direct in (None, True),
        free_run=free_run,
        solver="ridge" if options.solver is None else options.solver,
        ridge=options.ridge,
        folds=FOLD_COUNT if options.folds is None else options.folds,
    )
    model = replace(model, run_path=run.path.absolute()).score_test_part(
        series, run.states, progress
    )
    if free_run:
        test_span = range(series.preprocessor.split.first_test_step + 1, len(run))
        free_runs = FreeRuns(series, test_span, model.washout, free_run)
        errors = free_runs.compute_errors(design, run.states, model.forecaster)
        model.report.update(free_runs.truth.build_report(errors))
    return model


@limit_blas_threads()
def fit_model(
    design: SeriesDesign,
    series: Series,
    states: Rows,
    source: str = "mock",
    *,
    washout: int | None = None,
    direct: bool = True,
    free_run: int = 0,
    solver: str = "ridge",
    ridge: float | None = None,
    folds: int = FOLD_COUNT,
) -> ForecastModel:
    """Fit on the training split, which `states` must cover. `score_test_part` adds the scores.

    Free runs of `free_run` steps select the ridge, unless `ridge` or another `solver` is provided.
    """
    preprocessor, split, node_count = (
        series.preprocessor,
        series.preprocessor.split,
        design.identity.nodes,
    )
    inputs = BaselineInputs.from_series(series)
    baseline = fit_baselines(inputs, series.targets, series.segments, split, node_count, washout)
    tap_count = baseline.baselines.tap_count
    is_tuned_for_free_runs = bool(free_run) and solver == "ridge" and ridge is None

    def fit_columns(
        data: TrainingData, filter_fitter: FilterFitter, column_names: tuple[str, ...]
    ) -> ForecasterFit:
        persistence = data.build_persistence_filter(column_names)
        best_filter = filter_fitter.fit_blend(len(column_names), persistence, split)
        if is_tuned_for_free_runs and column_names == preprocessor.observed_names:
            fit = fit_for_free_runs(design, data, states, best_filter, direct, free_run)
        else:
            fit = fit_forecaster(
                design, data, states, best_filter,
                direct=direct, solver=solver, ridge=ridge, folds=folds,
            )  # fmt: skip
        padded_forecaster = fit.forecaster.pad_filters(len(preprocessor.observed_names), tap_count)
        return replace(fit, forecaster=padded_forecaster)

    baseline_data = TrainingData(series, baseline.targets, baseline.span, tap_count)
    nominal_data = TrainingData.from_series(series, node_count, washout)
    has_long_baseline = tap_count > nominal_data.tap_count
    data, filter_fitter = baseline_data, baseline.filter_fitter
    if has_long_baseline:
        data = nominal_data
        filter_fitter = FilterFitter(series.observed, data.tap_count, data.targets, data.span)
    fit = fit_columns(data, filter_fitter, preprocessor.observed_names)
    # A long direct path enlarges an exported core, and may lengthen the washout.
    if has_long_baseline and direct and not free_run:
        nmse = fit.validation_nmse
        if nmse is not None and baseline.validation_nmse < LONG_FILTER_RATIO * nmse:
            data, filter_fitter = baseline_data, baseline.filter_fitter
            fit = fit_columns(data, filter_fitter, preprocessor.observed_names)
    inputs_only_forecaster = None
    if preprocessor.past_targets:
        inputs_only_forecaster = fit_columns(data, filter_fitter, preprocessor.inputs).forecaster

    report = {
        "source": source,
        "inputs": list(preprocessor.inputs),
        "predicts": preprocessor.outputs,
        "differenced": preprocessor.differenced,
        "saturated": series.saturated_count,
        **series.segments.build_report(),
        **fit.report,
        "baseline_taps": tap_count,
    }
    training_span = range(split.first_test_step)
    return ForecastModel(
        design,
        report,
        preprocessor,
        fit.forecaster,
        baseline.baselines,
        inputs_only_forecaster=inputs_only_forecaster,
        washout=data.washout,
        direct_path=fit.direct_path,
        has_fallbacks=direct,
        is_tuned_for_free_runs=is_tuned_for_free_runs,
        observed_bounds=compute_bounds(
            series.observed, range(max(split.first_test_step, split.train_steps))
        ),
        fingerprint=Fingerprint.from_rows(series.inputs, training_span),
        excerpts=Excerpts.from_rows(series.input_values, training_span),
    )
