"""The built-in generators and analyses, with the identifiers that are hashed into job keys.

The identifiers look like module paths, but must not change: a new identifier would make users'
finished jobs run again.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from rclab_hw import workflows
from rclab_hw.reservoirs.base import Design
from rclab_hw.runs.acquisition import Stimulus
from rclab_hw.sweep.functions import BuiltInFunctions
from rclab_hw.tasks.built_in import BUILT_IN
from rclab_hw.workflows.analyses import measures
from rclab_hw.workflows.analyses.capacity import create_random_stimulus
from rclab_hw.workflows.analyses.catalogue import ANALYSES
from rclab_hw.workflows.analyses.plans import random_states

PATH_GENERATOR = "path"
_IDENTIFIER_PREFIXES = {
    "boolean": "rclab_hw.workflows.classify",
    "ring": "rclab_hw.workflows.forecast",
}


def get_generators(kind: str) -> BuiltInFunctions:
    return {
        PATH_GENERATOR: (
            f"{_IDENTIFIER_PREFIXES.get(kind, kind)}:load_stimulus",
            workflows.load_stimulus,
        ),
        "random-states": ("rclab_hw.workflows.analyses.plans:random_states", random_states),
        "random-drive": (
            "rclab_hw.workflows.analyses.capacity:random_drive",
            create_random_stimulus,
        ),
        **{
            name: _create_entry("rclab_hw.sweep.generators", name, _create_generator(name))
            for name in BUILT_IN
        },
    }


def get_analyses(kind: str) -> BuiltInFunctions:
    measure_functions = {"dynamics": measures.measure_dynamics}
    measure_functions |= {name: entry.measure for name, entry in ANALYSES.items() if entry.measure}
    return {"train": (f"{_IDENTIFIER_PREFIXES.get(kind, kind)}:train", workflows.train)} | {
        name: _create_entry("rclab_hw.workflows.analyses.measures", name, measure)
        for name, measure in measure_functions.items()
    }


def _create_entry(
    prefix: str, name: str, function: Callable[..., Any]
) -> tuple[str, Callable[..., Any]]:
    return f"{prefix}:{name.replace('-', '_')}", function


def _create_generator(name: str) -> Callable[..., Stimulus]:
    """Return a generator that takes a design and the arguments of the built-in dataset `name`."""
    function = partial(_load_built_in, name)
    design = inspect.Parameter("design", inspect.Parameter.POSITIONAL_ONLY)
    arguments = inspect.signature(BUILT_IN[name].make).parameters.values()
    vars(function)["__signature__"] = inspect.Signature([design, *arguments])
    return function


def _load_built_in(name: str, design: Design, **arguments: Any) -> Stimulus:
    dataset = BUILT_IN[name]
    return workflows.load_stimulus(
        design, dataset.make(**arguments), task=dataset.task, **dataset.options
    )
