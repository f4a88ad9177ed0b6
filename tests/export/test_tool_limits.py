"""The largest exports stay within Verilog-2001 and the limits of Quartus 13 and ISE."""

import numpy as np
import pyslang
import pytest

import rclab_hw
from rclab_hw.codegen import sources
from rclab_hw.codegen.adder_tree import AdderTrees
from rclab_hw.codegen.arithmetic import Core
from rclab_hw.readout.regression.chip import ChipReadout
from rclab_hw.workflows.export.selection import MAX_WEIGHTS

MAX_VECTOR_BITS = 65_536
MAX_LOOP_ITERATIONS = 5_000
NINE_TERM_WEIGHT = 0x15555


@pytest.mark.parametrize(
    ("node_count", "input_count", "tap_count", "weight"),
    [(MAX_WEIGHTS, 16, 0, 1), (0, 16, MAX_WEIGHTS // 16, NINE_TERM_WEIGHT)],
    ids=["most neurons", "most terms and taps"],
)
def test_largest_core_is_within_tool_limits(
    node_count, input_count, tap_count, weight, monkeypatch
):
    monkeypatch.setattr(sources, "VECTOR_STEPS", 2)
    design = rclab_hw.design("ring", nodes=max(node_count, 1), inputs=input_count)
    weights = np.full((1, MAX_WEIGHTS), weight, np.int32)
    readout = ChipReadout(weights, np.zeros(1, np.int32), np.ones(1), np.zeros(1))
    core = Core(design, node_count, tap_count, readout, np.zeros(0))
    texts = sources.generate_files(core, AdderTrees.from_core(core))

    compilation = pyslang.ast.Compilation()
    for name in sources.RTL:
        compilation.addSyntaxTree(pyslang.syntax.SyntaxTree.fromText(texts[name]))
    vector_bits, loop_iterations = [], []

    def check_scope(scope, is_in_generate):
        for member in scope:
            if isinstance(member, pyslang.ast.InstanceSymbol):
                check_scope(member.body, False)
            elif isinstance(member, pyslang.ast.GenerateBlockArraySymbol):
                loop_iterations.append(len(member.entries))
                check_scope([member.entries[0], member.entries[-1]] if member.entries else [], True)
            elif isinstance(member, pyslang.ast.GenerateBlockSymbol):
                check_scope([] if member.isUninstantiated else member, True)
            elif isinstance(member, pyslang.ast.SubroutineSymbol):
                assert not is_in_generate, member.name
                vector_bits.append(member.returnType.bitWidth)
            elif isinstance(member, pyslang.ast.ValueSymbol):
                if isinstance(member, pyslang.ast.ParameterSymbol) and is_in_generate:
                    assert len(member.name) == 1, f"{member.name} is not a genvar"
                vector_bits.append(member.type.bitWidth)

    check_scope(compilation.getRoot().topInstances, False)
    assert max(vector_bits) == MAX_VECTOR_BITS  # The features.
    assert max(loop_iterations) <= MAX_LOOP_ITERATIONS
