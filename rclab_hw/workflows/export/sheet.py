"""The documentation of an exported core: datasheet.md and export.json."""

import re
from collections.abc import Iterable, Sequence
from math import isfinite
from typing import Any

from rclab_hw import __version__
from rclab_hw.codegen.arithmetic import Core
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.runs.model import Report
from rclab_hw.support.printable import escape_unprintable
from rclab_hw.tasks.forecasting.model import ForecastModel
from rclab_hw.workflows.export.selection import Selection

_SHEET = """\
# rclab_model

A ring of {design.nodes} neurons ({design.activation}, {design.bits} bits) and its readout, \
exported by rclab {version}.
{contents}
export.json contains the scaling and the weights. To test the core, run in this directory:

    iverilog -o tb/sim rtl/*.v tb/*.v && vvp tb/sim

## Timing and size

{metrics}

## In

For each input's {input_kind} x, send round((x - centre) / step), clipped to -32768 to 32767.
Outside its range an input saturates, and the forecasts are wrong.

{inputs}

## Out

Each result is a signed word. The forecast is result × scale + offset{level_terms}.

{outputs}

## Score

{score}

## Integration steps

{user_steps}
"""
_SCORES = {
    "nmse": "NMSE of this core",
    "rmse": "RMSE of this core",
    "mae": "MAE of this core",
    "model_nmse": "NMSE of the model in rclab",
    "model_rmse": "RMSE of the model in rclab",
    "baseline_nmse": "NMSE of a linear filter",
    "nonlinear_baseline_nmse": "NMSE of an NVAR of like size",
    "persistence_rmse": "RMSE of the last value",
}


def describe_core(selection: Selection, model: ForecastModel) -> Report:
    """Return the report's `contents`, `left_to_you` and `left_out` entries."""
    core, preprocessor, user_steps, omissions = selection.core, selection.preprocessor, [], []
    if preprocessor.differenced:
        user_steps.append(
            "Send each input's change since the step before, and 0 at the first step."
        )
    if core.level_gains.any():
        user_steps.append("Add each input's latest value, times its gain, to the scaled results.")
    if model.inputs_only_forecaster:
        omissions.append(
            f"The model also reads the past of {', '.join(preprocessor.past_targets)}, which is "
            "not an input. The core has the model's readout for the inputs only."
        )
    if model.has_fallbacks and not selection.is_fallback:
        omissions.append(
            "In rclab a fallback filter predicts while the error is high, or an input is out of "
            "range. The core has no fallback."
        )
    contents = _describe_contents(selection, model)
    notes = {"left_to_you": " ".join(user_steps), "left_out": " ".join(omissions)}
    return {"contents": contents} | {name: text for name, text in notes.items() if text}


def build_metadata(selection: Selection, report: Report) -> dict[str, Any]:
    core, preprocessor, readout = selection.core, selection.preprocessor, selection.core.readout
    return {
        "inputs": preprocessor.inputs,
        "differenced": preprocessor.differenced,
        "centres": preprocessor.centres,
        "steps": preprocessor.steps,
        "outputs": preprocessor.outputs,
        "scales": readout.scales.tolist(),
        "offsets": readout.offsets.tolist(),
        "level_gains": core.level_gains.tolist(),
        "latency_cycles": report["latency_cycles"],
        "washout": report["washout"],
        "tlast": report["tlast"],
        "nodes": core.nodes,
        "taps": core.taps,
        "weights": readout.weights.tolist(),
        "intercepts": readout.intercepts.tolist(),
    }


def format_datasheet(selection: Selection, model: ForecastModel, report: Report) -> str:
    """Return the text of datasheet.md."""
    core, preprocessor, readout = selection.core, selection.preprocessor, selection.core.readout
    scalings = zip(preprocessor.inputs, preprocessor.centres, preprocessor.steps, strict=True)
    inputs = [
        (f"{16 * i + 15}:{16 * i}", name, centre, step, _format_input_range(centre, step))
        for i, (name, centre, step) in enumerate(scalings)
    ]
    gains = core.level_gains.tolist() if core.level_gains.any() else []
    columns = preprocessor.outputs, readout.scales.tolist(), readout.offsets.tolist(), *gains
    outputs = [
        (f"{32 * i + 31}:{32 * i}", *row) for i, row in enumerate(zip(*columns, strict=True))
    ]
    gain_names = [f"gain of {name}" for name in preprocessor.inputs if gains]
    return _SHEET.format(
        design=core.design,
        version=__version__,
        contents=report["contents"],
        metrics=_format_table(["metric", "value"], _list_metrics(report)),
        input_kind="change" if preprocessor.differenced else "value",
        inputs=_format_table(["bits of s_axis_tdata", "input", "centre", "step", "range"], inputs),
        level_terms=", plus each input's latest value times its gain" if gains else "",
        outputs=_format_table(
            ["bits of m_axis_tdata", "output", "scale", "offset", *gain_names], outputs
        ),
        score=_format_scores(report),
        user_steps="\n".join(
            f"- {_escape_markdown(step_text)}" for step_text in _list_user_steps(model, report)
        ),
    )


def _format_input_range(centre: float, step: float) -> str:
    return f"{centre - FULL_SCALE * step:.6g} to {centre + (FULL_SCALE - 1) * step:.6g}"


def _describe_contents(selection: Selection, model: ForecastModel) -> str:
    contents = _describe_features(selection.core)
    if selection.is_fallback:
        contents = (
            "The model's own readout fails on the test split, so the core has no ring. It is the "
            f"model's fallback: a linear filter of the latest {selection.core.taps} samples."
        )
    if selection.preprocessor != model.preprocessor:
        contents += " Its input range is wider than the model's, to cover the test split."
    return contents


def _describe_features(core: Core) -> str:
    if not core.taps:
        return "The readout uses the ring's states."
    samples = f"the latest {core.taps} samples, which is the model's direct path."
    if not core.nodes:
        return f"The model gives the ring no weight, so the core has none. It uses {samples}"
    return f"The readout uses the ring's states and {samples}"


def _list_metrics(report: Report) -> list[tuple[str, str]]:
    rows = [
        ("rate", "a sample in every cycle"),
        ("latency", f"{report['latency_cycles']} cycles, from edge to edge, with no stall"),
        ("washout", f"{report['washout']} samples"),
        ("tlast", "passed from each sample to its result" if report["tlast"] else "no ports"),
        ("readout weights", f"{report['weight_bits']} bits, as shifts and adds"),
        ("multipliers", str(report["multipliers"])),
    ]
    if "fmax_mhz" not in report:
        return [*rows, ("cells", f"about {report['cells']:,} tables of 4 inputs, by a formula")]
    provenance = f"routed on an {report['chip']} from seed {report['seed']}, and not measured"
    return [
        *rows,
        ("cells", f"{report['cells']:,} tables and {report['registers']:,} registers"),
        ("clock", f"{report['fmax_mhz']['clk']} MHz, {provenance}"),
    ]


def _format_scores(report: Report) -> str:
    scores = {title: report.get(key) for key, title in _SCORES.items()}
    scores |= {
        f"NMSE of {name}": output_score["nmse"]
        for name, output_score in report.get("outputs", {}).items()
    }
    rows = [(title, f"{x:.4g}") for title, x in scores.items() if x is not None and isfinite(x)]
    parts = [_format_table(["on the test split, by the bit-exact software model", "value"], rows)]
    parts += [
        _escape_markdown(report[key]) for key in ("verdict", "caution", "left_out") if key in report
    ]
    return "\n\n".join(parts)


def _list_user_steps(model: ForecastModel, report: Report) -> Iterable[str]:
    yield "Scale the samples and the results, as above."
    if "left_to_you" in report:
        yield report["left_to_you"]
    yield f"Ignore the first {report['washout']} results after a reset, or a gap in the data."
    if 1 in model.preprocessor.split.horizons and set(model.preprocessor.inputs) <= {
        *model.preprocessor.targets
    }:
        yield (
            "The core has no closed loop. For one, take each input's forecast for +1 as its next "
            "value, clipped to the range of your data."
        )


def _format_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [
        map(_escape_markdown, heading),
        ["---"] * len(heading),
        *(map(_escape_markdown, row) for row in rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _escape_markdown(value: object) -> str:
    """Escape the Markdown syntax in `value`, which may be a user's column name."""
    return re.sub(
        r"[\\`*\[\]<>|&~$@]|\b_|_\b|:(?=/)|(?<=www)\.", r"\\\g<0>", escape_unprintable(value)
    )
