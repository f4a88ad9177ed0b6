"""Regenerate docs/api.md from the docstrings: python scripts/api-reference.py"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_type_hints

from sklearn.base import BaseEstimator

import rclab_hw
from rclab_hw import errors
from rclab_hw.device.pipeline import Block
from rclab_hw.reservoirs import KINDS
from rclab_hw.tasks.forecasting.free_run.prediction import FreeRunPrediction

PAGE = Path(__file__).parents[1] / "docs/api.md"
INTRODUCTION = """\
# API reference

This page describes every name in the package `rclab_hw`, and the classes that they return.
[scripting.md](scripting.md) shows them at work, and [reservoirs.md](reservoirs.md#terms) defines
the terms. `python scripts/api-reference.py` makes the page from the docstrings, so edit those.

The examples follow `import numpy as np, rclab_hw` and `from rclab_hw import *`. In them, `table` is
a DataFrame with 1,000 rows of `seconds` and `volts`, and `ring_run` is the path of a run of that
table on a ring of 50 nodes. The signatures use these short names:

| type | is |
|---|---|
| `StrPath` | a `str` or a `Path` |
| `Array`, `Floats`, `Ints`, `Rows` | a NumPy array. `Rows` may also be read lazily from a file. |
| `SeriesData`, `ImageData`, `SequenceData` | data, as [`load_stimulus`](#load_stimulus) takes it |
| `Columns` | a column's name or its number from 1, or a list of those |
| `Missing` | [what marks a missing value](series-files.md#missing-values) |
| `Report` | a dict of metrics, which the command line prints with `--json` |
| `Progress` | a function of (stage, done, total), which may raise to cancel |"""
# The documented members of each class. Any other is internal.
PUBLIC_MEMBERS = {
    "Block": "start inputs outputs stop",
    "BooleanDesign": (
        "encode readout keeps_brightness kind sources tables delay_pairs nodes "
        "k word_bytes recipe samples encoding words bias"
    ),
    "BooleanSeriesDesign": (
        "features modelled_states peak inputs kind sources tables delay_pairs "
        "nodes k word_bytes form recipe outputs channels thresholds senses"
    ),
    "Design": "replace save summary to_json kind loadable searched identity",
    "Device": (
        "acquire blocks close echo load predict program record reset run_free "
        "send identity build closes_loop"
    ),
    "FreeRunPrediction": "save_figure names known future scored",
    "Model": ("chip_configuration is_for predict_data predict_run save design report schema"),
    "Prediction": "columns report",
    "ReservoirClassifier": "decision_function fit predict",
    "ReservoirRegressor": "fit predict",
    "Result": "save table report figure read_from",
    "RingDesign": (
        "features modelled_states peak inputs kind r v activation bits outputs "
        "multipliers signs biases is_smooth nodes clocks_per_step"
    ),
    "Run": "close column verify labels",
    "Search": "design report surface",
    "StateFit": "table readout states report",
    "Stimulus": "sha256 inputs columns notes restarts record_ends",
}
WIDTH = 100


def list_public_objects() -> list[Any]:
    """The functions, then the classes, with those that a function returns."""
    named = [getattr(rclab_hw, name) for name in rclab_hw.__all__]
    functions = [each for each in named if inspect.isfunction(each)]
    results = [get_type_hints(function)["return"] for function in functions]
    results += [f.design_type for kind in ("boolean", "ring") for f in KINDS[kind].get_forms()]
    results += [Block, FreeRunPrediction]
    classes = {each for each in named + results if inspect.isclass(each) and is_rclab_object(each)}
    return functions + sorted(classes, key=lambda each: each.__name__)


def is_rclab_object(value: Any) -> bool:
    return value.__module__.startswith("rclab_hw.")


@cache
def parse_definition(value: Any) -> Any:
    """Its syntax tree, which has the annotations as they were written, and fields' docstrings."""
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def format_signature(name: str, function: Any) -> str:
    node = parse_definition(function)
    arguments = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(node.args)).replace("=", " = ")
    constants = inspect.unwrap(function).__globals__  # A default says more as its value.
    arguments = re.sub(r"(?<= = )[A-Z_]+\b", lambda name: repr(constants[name[0]]), arguments)
    result = "" if node.name == "__init__" else f" -> {ast.unparse(node.returns)}"
    line = f"{name}({arguments}){result}"
    if len(line) > WIDTH:
        wrapped = re.sub(r", (?=\*|\w+:)", ",\n    ", arguments)
        line = f"{name}(\n    {wrapped},\n){result}"
    return f"```py\n{line}\n```"


def format_docstring(value: Any) -> str:
    """Its docstring as Markdown, with examples fenced and the manual's pages linked."""
    text = re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", inspect.getdoc(value) or "")
    return re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text, flags=re.M)


def iterate_attributes(owner: type) -> Iterator[tuple[str, str, str]]:
    """The name, type and docstring of each field and property."""
    body = parse_definition(owner).body
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign):
            text = ast.literal_eval(following.value) if isinstance(following, ast.Expr) else ""
            yield ast.unparse(node.target), ast.unparse(node.annotation), text
        elif isinstance(node, ast.FunctionDef) and is_property(vars(owner).get(node.name)):
            yield node.name, ast.unparse(node.returns), ast.get_docstring(node) or ""


def is_property(member: Any) -> bool:
    return isinstance(member, property | cached_property)


def format_class(cls: type, documented: list[Any]) -> Iterator[str]:
    """What `cls` has, less what it inherits from a class that has a section of its own."""
    parents = [parent for parent in cls.__mro__[1:] if parent in documented]
    inherited = {owner for parent in parents for owner in parent.__mro__}
    owners = [owner for owner in cls.__mro__ if is_rclab_object(owner) and owner not in inherited]

    def is_public(name: str) -> bool:
        return name in PUBLIC_MEMBERS.get(cls.__name__, "").split()

    if issubclass(cls, BaseEstimator):  # The other classes come from functions.
        yield format_signature(cls.__name__, cls.__init__)
    yield format_docstring(cls)
    if cls.__name__ not in rclab_hw.__all__:
        yield (
            f"It is in `{cls.__module__}`"
            + "".join(f", and is a {format_link(p)}" for p in parents)
            + "."
        )
    fields = {name: rest for owner in owners[::-1] for name, *rest in iterate_attributes(owner)}
    yield "\n".join(
        " ".join([f"- `{name}: {kind}`", *text.split()])
        for name, (kind, text) in fields.items()
        if is_public(name) and not kind.startswith("ClassVar")
    )
    nodes = [node for owner in owners for node in parse_definition(owner).body]
    for name in dict.fromkeys(node.name for node in nodes if isinstance(node, ast.FunctionDef)):
        if is_public(name) and not is_property(method := getattr(cls, name)):
            yield f"### {cls.__name__}.{name}"
            yield format_signature(name, method)
            yield format_docstring(method)


def iterate_paragraphs() -> Iterator[str]:
    names = list_public_objects()
    yield INTRODUCTION
    yield "| name | summary |\n|---|---|\n" + "\n".join(
        f"| {format_link(each)} | {format_summary(each)} |" for each in names
    )
    for each in names:
        yield f"## {format_heading(each)}"
        if inspect.isclass(each):
            yield from format_class(each, names)
        else:
            yield format_signature(each.__name__, each)
            yield format_docstring(each)
    yield "## Errors"
    yield "| in `rclab_hw.errors` | is a | raised when |\n|---|---|---|\n" + "\n".join(
        f"| `{name}` | `{error.__bases__[0].__name__}` | {format_summary(error)} |"
        for name, error in vars(errors).items()
        if inspect.isclass(error) and error is not errors.RclabError
    )


def format_heading(value: Any) -> str:
    return f"class {value.__name__}" if inspect.isclass(value) else value.__name__


def format_link(value: Any) -> str:
    return f"[`{value.__name__}`](#{format_heading(value).lower().replace(' ', '-')})"


def format_summary(value: Any) -> str:
    return format_docstring(value).partition("\n")[0]


def format_page() -> str:
    return "\n\n".join(filter(None, iterate_paragraphs())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(format_page(), "utf-8")
