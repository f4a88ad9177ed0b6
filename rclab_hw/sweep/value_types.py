"""Validates a sweep file's values against the annotations of the functions that receive them."""

import inspect
import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from rclab_hw.errors import UsageError

_TYPE_DESCRIPTIONS = {
    "int": "an integer",
    "float": "a number",
    "string": "a string",
    "bool": "true or false",
    "list": "a list",
}


def validate_types(signature: inspect.Signature, values: Mapping[str, Any], table: str) -> None:
    """Reject a value of the wrong type, naming its key in the sweep file's `table`."""
    for name, value in values.items():
        parameter = signature.parameters.get(name)
        if parameter is None or parameter.annotation is parameter.empty:
            continue
        text = json.dumps(value, default=str)
        try:
            _get_adapter(parameter.annotation).validate_json(text, strict=True)
        except ValidationError as error:
            type_names = (detail["type"].removesuffix("_type") for detail in error.errors())
            descriptions = [
                _TYPE_DESCRIPTIONS[type_name]
                for type_name in type_names
                if type_name in _TYPE_DESCRIPTIONS
            ]
            expected = " or ".join(dict.fromkeys(descriptions))
            raise UsageError(
                f"{table}.{name} has the wrong type. "
                f"Expected {expected or 'another type'}, not {text[:40]}."
            ) from None


@cache
def _get_adapter(annotation: Any) -> TypeAdapter[Any]:
    config = ConfigDict(arbitrary_types_allowed=True)
    return TypeAdapter(annotation | None, config=config)
