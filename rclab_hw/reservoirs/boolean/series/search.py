"""The search over the recipe of a Boolean network for series."""

from typing import Any

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.readout.blas import limit_blas_threads
from rclab_hw.reservoirs.boolean.series.design import BooleanSeriesDesign, SeriesRecipe
from rclab_hw.reservoirs.boolean.series.lanes import regenerate_network
from rclab_hw.reservoirs.search import Objective, Search
from rclab_hw.support.progress import Progress

CHOICES: dict[str, tuple[float, ...]] = {
    "taps": (1, 2, 4, 8, 12, 16),
    "gated": (0, 0.3, 0.6, 0.75, 0.9),
    "stride": (1, 2),
}
AXES = {"lane length taps": CHOICES["taps"], "fraction of nodes gated": CHOICES["gated"]}
_QUANTILE_COUNT = 33
_DEFAULT_ROUNDS = 4


@limit_blas_threads()
def search_recipes(
    design: BooleanSeriesDesign,
    objective: Objective,
    rounds: int | None,
    seed: int,
    progress: Progress,
) -> Search:
    """Move the thresholds to the data's quantiles, then run a coordinate search over CHOICES.

    Finally evaluate `rounds` random seeds for the gates, with the best settings.
    """
    rounds = _DEFAULT_ROUNDS if rounds is None else rounds
    initial_error = objective.evaluate_design(design)
    trials: list[tuple[str, Any]] = []
    if objective.samples is not None:
        trials.append(("quantiles", _compute_quantiles(objective.samples)))
    trials += [(name, value) for name, values in CHOICES.items() for value in values]
    trials += [("seed", int(n)) for n in np.random.default_rng(seed).integers(1000, size=rounds)]

    errors = {design.recipe: initial_error}
    for completed_count, (name, value) in enumerate(trials, 1):
        candidate = regenerate_network(objective.best, **{name: value})
        if candidate.recipe not in errors:
            errors[candidate.recipe] = objective.evaluate_design(candidate, is_near_best=True)
        progress("Trying networks", completed_count, len(trials))

    recipe = objective.best.recipe  # None if a custom network is still the best.
    parameters = recipe.model_dump(include=set(CHOICES)) if recipe else {}
    return Search.from_objective(
        objective, initial_error, _compute_error_surface(errors), **parameters, rounds=rounds
    )


def _compute_quantiles(samples: Array) -> list[list[int]]:
    """Return each input's quantiles, above its minimum, where a comparator would be constant."""
    values = np.quantile(samples, np.linspace(0, 1, _QUANTILE_COUNT), axis=0)
    clipped_values = np.rint(values).clip(values[0] + 1, values[-1])
    quantiles: list[list[int]] = clipped_values.astype(int).T.tolist()
    return quantiles


def _compute_error_surface(errors: dict[SeriesRecipe | None, float]) -> Array:
    """Return the minimum error for each pair of taps and gated, or NaN if none was evaluated."""
    surface = np.full((len(CHOICES["taps"]), len(CHOICES["gated"])), np.nan)
    for recipe, error in errors.items():
        if recipe and recipe.taps in CHOICES["taps"] and recipe.gated in CHOICES["gated"]:
            cell = CHOICES["taps"].index(recipe.taps), CHOICES["gated"].index(recipe.gated)
            surface[cell] = np.fmin(surface[cell], error)
    return surface
