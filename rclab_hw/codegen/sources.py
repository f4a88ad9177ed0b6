"""The Verilog of an export: hand-written files, with a model's numbers written into them."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.codegen.adder_tree import AdderTrees
from rclab_hw.codegen.arithmetic import Core
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.reservoirs.ring.weights import WEIGHTS
from rclab_hw.verilog import GATEWARE_DIR, create_core_gateware

VECTOR_STEPS = 1000

_SHARED_MODULES = "ring_multiply.v", "ring_smooth.v", "ring_neuron.v"
_EXPORT_MODULES = (
    "export_ring.v", "export_taps.v", "export_adder.v", "export_subtree.v", "export_readout.v",
    "export_queue.v",
)  # fmt: skip
RTL = [f"rtl/{name}" for name in (*_SHARED_MODULES, *_EXPORT_MODULES, "rclab_model.v")]

_INCLUDE = re.compile(r'^ *`include "(\w+)\.vh"\n', re.MULTILINE)
_ENTRIES_PER_LINE = 6
_TERM_FIELD_BITS = 4, 8, 16
_ADDER_FIELD_BITS = 4, 8, 8


def generate_files(core: Core, trees: AdderTrees, tlast: bool = False) -> dict[str, str]:
    """Return the text of each file by relative path. None contains user-supplied text."""
    file_contents = {
        f"rtl/{name}": (GATEWARE_DIR / "rtl" / name).read_text("utf-8") for name in _SHARED_MODULES
    }
    file_contents |= {f"rtl/{name}": _expand_includes(name) for name in _EXPORT_MODULES}
    options = _format_options(tlast)
    testbench_parameters = _get_port_widths(core) | {
        "STEPS": VECTOR_STEPS,
        "LATENCY": trees.latency_cycles,
    }
    return file_contents | {
        "rtl/rclab_model.v": _expand_includes(
            "rclab_model.v",
            options=options,
            numbers=_format_model_parameters(core, trees),
            **_format_tree_tables(trees),
        ),
        "tb/rclab_model_tb.v": _expand_includes(
            "rclab_model_tb.v", options=options, numbers=_format_scalars(testbench_parameters)
        ),
        "tb/vectors.hex": _format_test_vectors(core),
        "rclab_model.core": _expand_includes("rclab_model.core"),
    }


def generate_harness(core: Core, tlast: bool = False) -> str:
    return _expand_includes(
        "route_harness.v",
        options=_format_options(tlast),
        numbers=_format_scalars(_get_port_widths(core)),
    )


def generate_test_samples(steps: int, inputs: int, seed: int = 0) -> Array:
    """Return int16 noise bursts, from low amplitude to clipping, that exercise every weight."""
    rng = np.random.default_rng(seed)
    amplitudes = FULL_SCALE * 2.0 ** (2 - np.arange(steps) // 25 % 8)
    noise = rng.uniform(-1, 1, (steps, inputs)) * amplitudes[:, None]
    return np.asarray(noise.clip(-FULL_SCALE, FULL_SCALE - 1), np.int16)


def _format_test_vectors(core: Core) -> str:
    samples = generate_test_samples(VECTOR_STEPS, core.design.inputs)
    lines = ["// One step per line: the results, then the samples, highest index first."]
    for sample, result in zip(
        samples.tolist(), core.compute_results(samples).tolist(), strict=True
    ):
        words = [_format_hex(word, 32) for word in result[::-1]] + [
            _format_hex(w, 16) for w in sample[::-1]
        ]
        lines.append("_".join(words))
    return "\n".join(lines) + "\n"


def _format_model_parameters(core: Core, trees: AdderTrees) -> str:
    design = core.design
    scalars = _get_port_widths(core) | {
        "NODES": core.nodes,
        "TAPS": core.taps,
        "BITS": design.bits,
        "SUM_BITS": create_core_gateware(design.replace(loadable=False)).get_parameters()[
            "SUM_BITS"
        ],
        "SMOOTH": int(design.is_smooth),
        "SUBTREE_LEVELS": trees.subtree_levels,
        "TOP_LEVELS": trees.top_levels,
    }
    signs, input_bits = np.array(design.signs), 1 << np.arange(design.inputs)[:, None]
    tables = [
        _format_table("R", [8], [[term] for term in WEIGHTS[design.r]]),
        _format_table("V", [8], [[term] for term in WEIGHTS[design.v]]),
        _format_table("BIASES", [16], [[bias] for bias in design.biases]),
        _format_table("CONNECTIONS", [design.inputs], ((signs != 0) @ input_bits).tolist()),
        _format_table("SIGNS", [design.inputs], ((signs < 0) @ input_bits).tolist()),
        _format_table(
            "INTERCEPTS", [32], [[intercept] for intercept in core.readout.intercepts.tolist()]
        ),
    ]
    heading = "  // The model's parameters. Entry 0 of a table is its last literal.\n"
    return heading + _format_scalars(scalars) + "".join(tables)


def _get_port_widths(core: Core) -> dict[str, object]:
    return {"INPUTS": core.design.inputs, "OUTPUTS": len(core.readout.scales)}


def _format_tree_tables(trees: AdderTrees) -> dict[str, str]:
    """Format the case items of each constant function in rclab_model.v."""
    subtrees, leaf_count = list(trees.split_subtrees()), 1 << trees.subtree_levels
    terms = [
        [(1, term.shift, term.feature) for term in subtree.terms]
        + [(0, 0, 0)] * (leaf_count - len(subtree.terms))
        for subtree in subtrees
    ]
    subtree_adders = [subtree.adders for subtree in subtrees]
    top_adders = [tree[: 1 << trees.top_levels] for tree in trees.adders]
    return {
        "get_terms": _format_rows("get_terms", _TERM_FIELD_BITS, terms),
        "get_subtree_adders": _format_rows("get_subtree_adders", _ADDER_FIELD_BITS, subtree_adders),
        "get_top_adders": _format_rows("get_top_adders", _ADDER_FIELD_BITS, top_adders),
    }


def _format_options(tlast: bool) -> str:
    return "`define RCLAB_MODEL_TLAST\n" if tlast else ""


def _expand_includes(name: str, **includes: str) -> str:
    """Replace each include line with its text, so that no tool needs a search path."""
    text = (GATEWARE_DIR / "export" / name).read_text("utf-8")
    return _INCLUDE.sub(lambda match: includes[match[1]], text)


def _format_scalars(parameters: Mapping[str, object]) -> str:
    return "".join(f"  localparam {name} = {value};\n" for name, value in parameters.items())


def _format_table(name: str, field_bits: Sequence[int], entries: Sequence[Sequence[int]]) -> str:
    value = _format_concatenation(field_bits, entries, indent="  ")
    return f"  localparam [{sum(field_bits) * len(entries) - 1}:0] {name} = {value};\n"


def _format_rows(
    name: str, field_bits: Sequence[int], rows: Iterable[Sequence[Sequence[int]]]
) -> str:
    """Format `rows` as Verilog case items. The default item covers all-zero rows."""
    indent = " " * 6
    return "".join(
        f"{indent}{index}: {name} = {_format_concatenation(field_bits, entries, indent)};\n"
        for index, entries in enumerate(rows)
        if any(map(any, entries))
    )


def _format_concatenation(
    field_bits: Sequence[int], entries: Sequence[Sequence[int]], indent: str
) -> str:
    entry_bits = sum(field_bits)
    words = [
        f"{entry_bits}'h" + "_".join(map(_format_hex, entry, field_bits))
        for entry in reversed(entries)
    ]
    starts = range(0, len(words), _ENTRIES_PER_LINE)
    lines = [f"{indent}  " + ", ".join(words[i : i + _ENTRIES_PER_LINE]) for i in starts]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _format_hex(number: int, bits: int) -> str:
    return f"{number % (1 << bits):0{-(-bits // 4)}x}"
