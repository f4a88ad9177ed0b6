"""Restoring a `ForecastModel` from a model file, with validation of its arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rclab_hw.preprocessing.series import SeriesPreprocessor
from rclab_hw.readout.regression.chip import MAX_WEIGHT, ChipReadout
from rclab_hw.readout.regression.moments import Linear
from rclab_hw.reservoirs.base import SeriesDesign
from rclab_hw.runs.model import StoredModel
from rclab_hw.tasks.forecasting.baselines import NVAR_FACTOR_COUNT, Baselines, Nvar, count_nvar_taps
from rclab_hw.tasks.forecasting.forecaster import DirectPath, Forecaster
from rclab_hw.tasks.forecasting.leakage import Excerpts, Fingerprint, PrefixHash
from rclab_hw.tasks.forecasting.model import ForecastModel


def restore_forecast_model(stored: StoredModel) -> ForecastModel:
    """Deserialize a `ForecastModel`. Raise ValueError if the file is inconsistent."""
    design, settings = stored.design, stored.settings
    assert isinstance(design, SeriesDesign)
    preprocessor = SeriesPreprocessor(**settings["framing"])
    for name in ("inputs", "centres", "steps"):
        if (length := len(getattr(preprocessor, name))) != design.inputs:
            raise ValueError(f"framing.{name} has {length} entries; expected {design.inputs}")
    washout = _get_count(settings, "washout")
    reader = _ComponentReader(stored, preprocessor, _get_count(settings, "baseline_taps"))
    fingerprint, excerpts = settings["fingerprint"], settings["excerpts"]
    prefix_hash, run_path = settings["prefix_hash"], settings["run_path"]
    return ForecastModel(
        design,
        stored.report,
        preprocessor,
        reader.read_forecaster(""),
        reader.read_baselines(washout),
        inputs_only_forecaster=reader.read_forecaster("alone_")
        if preprocessor.past_targets
        else None,
        washout=washout,
        direct_path=DirectPath(settings["direct_path"]),
        has_fallbacks=bool(settings["has_fallbacks"]),
        is_tuned_for_free_runs=bool(settings["is_tuned_for_free_runs"]),
        observed_bounds=stored.get_array("extremes", 2, len(preprocessor.observed_names)),
        has_training_bounds=bool(settings["has_training_bounds"]),
        fingerprint=Fingerprint(**fingerprint) if fingerprint else None,
        excerpts=Excerpts(**excerpts) if excerpts else None,
        prefix_hash=PrefixHash(**prefix_hash) if prefix_hash else None,
        fallback_step_count=_get_count(settings, "fallback_step_count"),
        run_path=(stored.directory / run_path).resolve() if run_path else None,
    )


def _get_count(settings: Mapping[str, Any], name: str) -> int:
    count = settings[name]
    if not isinstance(count, int) or count < 0:
        raise ValueError(f"setting '{name}' is {count!r}; expected an integer of 0 or more")
    return count


class _ComponentReader:
    """Reads arrays whose shapes must match the design and the preprocessor."""

    def __init__(
        self, stored: StoredModel, preprocessor: SeriesPreprocessor, tap_count: int
    ) -> None:
        self._stored, self._tap_count = stored, tap_count
        self._node_count = stored.design.identity.nodes
        self._column_count, self._output_count = (
            len(preprocessor.observed_names),
            len(preprocessor.outputs),
        )

    def read_forecaster(self, prefix: str) -> Forecaster:
        direct, fallback = (self._read_filter(prefix + name) for name in ("direct", "fallback"))
        return Forecaster(self._read_readout(f"{prefix}readout"), direct, fallback)

    def read_baselines(self, washout: int) -> Baselines:
        nvar_tap_count = count_nvar_taps(self._tap_count, self._node_count, washout)
        nvar = self._read_nvar(nvar_tap_count) if "nvar_terms" in self._stored.arrays else None
        return Baselines(self._read_filter("baseline"), self._tap_count, nvar, nvar_tap_count)

    def _read_filter(self, name: str) -> Linear:
        return self._read_linear(name, self._tap_count * self._column_count)

    def _read_linear(self, name: str, feature_count: int) -> Linear:
        weights = self._stored.get_array(f"{name}_weights", feature_count, self._output_count)
        return Linear(weights, self._stored.get_array(f"{name}_intercepts", self._output_count))

    def _read_readout(self, name: str) -> ChipReadout:
        weights = self._stored.get_array(f"{name}_weights", self._output_count, self._node_count)
        intercepts, scales, offsets = (
            self._stored.get_array(f"{name}_{field}", self._output_count)
            for field in ("intercepts", "scales", "offsets")
        )
        if not weights.dtype == intercepts.dtype == np.int32:
            raise ValueError(
                f"the weights and intercepts of '{name}' have dtypes {weights.dtype} and "
                f"{intercepts.dtype}; expected int32"
            )
        if (magnitude := np.abs(weights).max()) > MAX_WEIGHT:
            raise ValueError(
                f"dataset '{name}_weights' has magnitude {magnitude}; expected at most {MAX_WEIGHT}"
            )
        return ChipReadout(weights, intercepts, scales, offsets)

    def _read_nvar(self, tap_count: int) -> Nvar:
        terms = self._stored.get_array("nvar_terms", None, NVAR_FACTOR_COUNT)
        value_count = (1 + 2 * self._column_count) * tap_count
        if terms.dtype != np.int64 or not 0 <= terms.min() <= terms.max() < value_count:
            raise ValueError(
                f"dataset 'nvar_terms' contains {terms.dtype} from {terms.min()} to {terms.max()}; "
                f"expected int64 from 0 to {value_count - 1}"
            )
        linear = self._read_linear("nvar", len(terms))
        bounds = self._stored.get_array("nvar_extremes", 2, self._column_count)
        return Nvar(bounds, terms, linear.weights, linear.intercepts)
