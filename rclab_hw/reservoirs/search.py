"""Design search: a backend proposes candidates, and a task's objective scores them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from math import inf
from typing import Any

from rclab_hw.arrays import Array, Floats
from rclab_hw.reservoirs.base import Design


class Objective(ABC):
    """The objective of a search: scores designs on validation data, and retains the best."""

    metric_name: str
    """The name of the error metric. Lower is better."""
    source = "mock"
    step_count: int
    """The number of inputs per candidate, from which a search derives its default rounds."""
    budget_factor = 1
    """A multiplier on the search's default compute budget."""
    feature_count: int
    """The number of readout features, which also scales the default rounds."""
    samples: Array | None = None
    """For a series design: int16 inputs (steps, inputs) from the training split."""

    schema: dict[str, Any] | None = None
    """The column roles of the data, for the report."""

    def __init__(self, design: Design) -> None:
        self.best: Any = design
        self.best_error = inf

    @abstractmethod
    def evaluate_design(self, design: Design, *, is_near_best: bool = False) -> float:
        """Return the validation error of `design`. `is_near_best` permits a faster evaluation."""

    @abstractmethod
    def get_best_design(self) -> Design:
        """Return the best design, with `searched` recording the task and the data used."""

    def get_extra_metrics(self) -> dict[str, float]:
        """Return further metrics for the report."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Release the device, if one is open."""


@dataclass(frozen=True)
class Search:
    """The best `design` found, and a `report` of its parameters and validation errors."""

    design: Design
    report: dict[str, Any]
    surface: Floats = field(repr=False)
    """The validation error over the kind's two search axes; NaN where not evaluated."""

    @classmethod
    def from_objective(
        cls, objective: Objective, initial_error: float, surface: Floats, **parameters: Any
    ) -> "Search":
        metric_key = f"validation_{objective.metric_name}"
        errors = {f"{metric_key}_before": initial_error, metric_key: objective.best_error}
        report = {"source": objective.source} | parameters | errors | objective.get_extra_metrics()
        if objective.schema:
            report["schema"] = objective.schema
        return cls(objective.get_best_design(), report, surface)
