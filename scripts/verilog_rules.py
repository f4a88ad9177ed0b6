"""Finds constructs that Verilog-2001 lacks, or that Quartus 13.0sp1 or ISE mishandles.

The front ends of lint-verilog reject most of SystemVerilog, and these rules cover what they accept.
Syntax rules see every generate branch, whatever the parameters.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pyslang
from pyslang.syntax import SyntaxKind, SyntaxNode

MAX_VECTOR_BITS = 65_536  # The least that the standard requires a tool to support.

_SYSTEM_FUNCTIONS = {"$signed", "$unsigned"}
_GENERATE_CONSTRUCTS = {SyntaxKind.LoopGenerate, SyntaxKind.IfGenerate, SyntaxKind.CaseGenerate}
_FORBIDDEN_IN_GENERATE = {
    SyntaxKind.FunctionDeclaration: "function in a generate block",
    SyntaxKind.TaskDeclaration: "task in a generate block",
    SyntaxKind.ParameterDeclarationStatement: "localparam in a generate block",
}


class Violation(NamedTuple):
    rule: str
    location: Any


def find_syntax_violations(root: Any, is_testbench: bool) -> Iterator[Violation]:
    """Check a syntax tree. A testbench may also use simulation tasks and look into instances."""
    for module in root.members:
        nodes = list(_walk_syntax(module))
        instance_names = {
            node.name.valueText for node, _ in nodes if node.kind == SyntaxKind.InstanceName
        }
        for node, ancestor_kinds in nodes:
            rules = list(_check_language(node, ancestor_kinds))
            if not is_testbench:
                rules += _check_synthesis(node, instance_names)
            yield from (Violation(rule, node.sourceRange.start) for rule in rules)


def find_elaborated_violations(root: Any) -> list[Violation]:
    """Check what depends on parameter values, in the generate branches that are instantiated."""
    violations = []

    def visit_node(node: Any) -> Any:
        if getattr(node, "isUninstantiated", False):
            return pyslang.ast.VisitAction.Skip
        if isinstance(node, pyslang.ast.ReplicationExpression) and node.type.isVoid:
            violations.append(Violation("replication count of 0", node.sourceRange.start))
        if isinstance(node, pyslang.ast.ValueSymbol) and node.type.bitWidth > MAX_VECTOR_BITS:
            violations.append(Violation(f"vector of over {MAX_VECTOR_BITS:,} bits", node.location))
        return pyslang.ast.VisitAction.Advance

    root.visit(visit_node)
    return violations


def _walk_syntax(
    node: Any, ancestor_kinds: frozenset[Any] = frozenset()
) -> Iterator[tuple[Any, frozenset[Any]]]:
    yield node, ancestor_kinds
    kinds = ancestor_kinds | {node.kind}
    for child in node:
        if isinstance(child, SyntaxNode):
            yield from _walk_syntax(child, kinds)


def _check_language(node: Any, ancestor_kinds: frozenset[Any]) -> Iterator[str]:
    is_in_generate = SyntaxKind.GenerateRegion in ancestor_kinds
    if is_in_generate and node.kind in _FORBIDDEN_IN_GENERATE:
        yield _FORBIDDEN_IN_GENERATE[node.kind]
    if node.kind in _GENERATE_CONSTRUCTS and not is_in_generate:
        yield "generate construct outside generate and endgenerate"
    if node.kind == SyntaxKind.LoopGenerate:
        if not getattr(node.block, "beginName", None):
            yield "generate loop without a named block"
        if node.genvar:
            yield "genvar declared in a loop header"
    if (
        node.kind == SyntaxKind.ParameterDeclaration
        and SyntaxKind.ParameterPortList in ancestor_kinds
        and node.keyword.valueText == "localparam"
    ):
        yield "localparam in a parameter port list"
    if node.kind == SyntaxKind.InvocationExpression and node.arguments:
        is_user_function = node.left.kind != SyntaxKind.SystemName
        argument_kinds = {argument.kind for argument, _ in _walk_syntax(node.arguments)}
        if is_user_function and SyntaxKind.ScopedName in argument_kinds:
            yield "hierarchical name as a function argument"
    if node.kind == SyntaxKind.SystemName and node.systemIdentifier.valueText == "$clog2":
        yield "$clog2, which is Verilog-2005"
    if node.kind == SyntaxKind.NetDeclaration and node.netType.valueText == "uwire":
        yield "uwire, which is Verilog-2005"
    if node.kind == SyntaxKind.WildcardPortConnection or (
        node.kind == SyntaxKind.NamedPortConnection and not node.openParen
    ):
        yield "implicit port connection, which is SystemVerilog"
    if node.kind in {SyntaxKind.ImplicitType, SyntaxKind.RegType} and len(node.dimensions) > 1:
        yield "multidimensional packed array, which is SystemVerilog"


def _check_synthesis(node: Any, instance_names: set[str]) -> Iterator[str]:
    if node.kind == SyntaxKind.SystemName:
        if (name := node.systemIdentifier.valueText) not in {*_SYSTEM_FUNCTIONS, "$clog2"}:
            yield f"{name} in synthesised code"
    elif node.kind == SyntaxKind.ScopedName and node.getFirstToken().valueText in instance_names:
        yield "hierarchical name into another module"
