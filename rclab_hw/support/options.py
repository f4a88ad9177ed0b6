"""Typed options of jobs, and the rejection of those that do not apply."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from rclab_hw.errors import UsageError
from rclab_hw.support.wording import option

OptionsT = TypeVar("OptionsT")


@dataclass(frozen=True)
class Options:
    """A job's options, in which None stands for a default that is chosen later."""

    def get_provided(self) -> dict[str, Any]:
        return drop_none_values(vars(self))

    def select_options(self, options_class: type[OptionsT]) -> OptionsT:
        """Build `options_class` from the provided options that are among its fields."""
        names = _list_fields(options_class)
        return options_class(
            **{name: value for name, value in self.get_provided().items() if name in names}
        )


def parse_options(options_class: type[OptionsT], /, **values: Any) -> OptionsT:
    """Build a dataclass or pydantic model from the `values` that are not None.

    A value that is not one of its fields is a `UsageError`.
    """
    provided_values = drop_none_values(values)
    reject_options(provided_values.keys() - _list_fields(options_class), "here")
    return options_class(**provided_values)


def _list_fields(options_class: Any) -> set[str]:
    if hasattr(options_class, "model_fields"):
        return set(options_class.model_fields)
    return {field.name for field in fields(options_class)}


def drop_none_values(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def reject_options(names: Iterable[str], where: str) -> None:
    """Raise a `UsageError` for the first of these options, if there are any."""
    if name := min(names, default=None):
        raise UsageError(f"{option(name)} does not apply {where}. Omit it.")
