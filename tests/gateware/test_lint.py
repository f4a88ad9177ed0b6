"""scripts/lint-verilog rejects each construct that Verilog-2001 or Quartus 13.0sp1 lacks."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPTS_DIRECTORY = Path(__file__).parents[2] / "scripts"

SOURCE = """
module inner (input wire a, output wire b);
  wire hidden = a;
  assign b = hidden;
endmodule

module top (input wire [1:0] x, output wire [1:0] y);
  function [1:0] invert(input [1:0] value);
    invert = ~value;
  endfunction
  wire [1:0] z;
  genvar i;
  generate
    for (i = 0; i < 2; i = i + 1) begin : lane
      wire [1:0] pair = {2{x[i]}};
      inner copy (.a(^pair), .b(z[i]));
      // in generate
    end
  endgenerate
  assign y = invert(z) ^ lane[0].pair;
  // in module
endmodule
"""
FUNCTION = "function f(input a); f = a; endfunction"
REJECTED_EDITS = {
    "function in a generate block": ("// in generate", FUNCTION),
    "task in a generate block": ("// in generate", "task t; begin end endtask"),
    "localparam in a generate block": ("// in generate", "localparam DOUBLE = 2 * i;"),
    "hierarchical name as a function argument": ("invert(z)", "invert(z & lane[1].pair[1:0])"),
    "hierarchical name into another module": ("// in generate", "wire probe = copy.hidden;"),
    "generate construct outside generate": ("// in module", "if (1) begin : b wire w; end"),
    "generate loop without a named block": (
        "// in module",
        "generate for (i = 0; i < 2; i = i + 1) begin wire w; end endgenerate",
    ),
    "genvar declared in a loop header": ("for (i = 0;", "for (genvar i = 0;"),
    "localparam in a parameter port list": ("top (", "top #(parameter A = 1, localparam B = A) ("),
    "$clog2, which is Verilog-2005": ("// in module", "localparam BITS = $clog2(5);"),
    "uwire, which is Verilog-2005": ("wire [1:0] z;", "uwire [1:0] z;"),
    "$countones in synthesised code": ("// in module", "wire [31:0] n = $countones(x);"),
    "replication count of 0": ("{2{x[i]}}", "{{0{x[i]}}, x}"),
    "vector of over 65,536 bits": ("// in module", "wire [65536:0] wide = 0;"),
}
SYSTEMVERILOG_EDITS = {
    "logic": ("wire [1:0] z;", "logic [1:0] z;"),
    "always_comb": ("// in module", "reg unused; always_comb unused = x[0];"),
    "increment": ("i = i + 1", "i++"),
    "fill literal": ("invert(z)", "invert(z) ^ '1"),
    "cast": ("invert(z)", "2'(invert(z))"),
    "implicit port": ("inner copy (.a(^pair),", "wire a = ^pair; inner copy (.a,"),
    "wildcard port": ("inner copy (.a(^pair),", "wire a = ^pair; inner copy (.*,"),
    "packed array": ("wire [1:0] z;", "wire [1:0][0:0] z;"),
    "end label": ("endmodule\n\n", "endmodule : inner\n\n"),
    "return": ("invert = ~value;", "return ~value;"),
}


@pytest.fixture
def lint(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS_DIRECTORY)
    return SimpleNamespace(**runpy.run_path(str(SCRIPTS_DIRECTORY / "lint-verilog")))


def is_clean(lint, old="", new=""):
    assert old in SOURCE
    inner, top = SOURCE.replace(old, new, 1).split("\nmodule top")
    texts = {"inner.v": inner, "top.v": f"module top{top}"}
    return lint.is_clean(lint.Target("a test", "top", texts))


def test_lint_accepts_verilog_2001(lint):
    assert is_clean(lint)


@pytest.mark.parametrize("rule", REJECTED_EDITS)
def test_lint_rejects_construct_and_names_rule(lint, rule, capfd):
    assert not is_clean(lint, *REJECTED_EDITS[rule])
    assert f": error: {rule}" in capfd.readouterr().err


@pytest.mark.parametrize("construct", SYSTEMVERILOG_EDITS)
def test_lint_rejects_systemverilog(lint, construct):
    assert not is_clean(lint, *SYSTEMVERILOG_EDITS[construct])


def test_lint_checks_uninstantiated_branch_and_gives_line(lint, capfd):
    branch = f"generate if (0) begin : never {FUNCTION} end endgenerate"
    assert not is_clean(lint, "// in module", branch)
    assert "top.v:15: error: function in a generate block" in capfd.readouterr().err


def test_lint_covers_every_synthesised_file(lint):
    targets = [*lint.list_build_targets(lint.list_default_designs()), *lint.list_export_targets()]
    linted_names = {name for target in targets for name in target.texts}
    linted_names |= set(lint.create_ulx3s_target().texts)
    paths = lint.verilog.GATEWARE_DIR.rglob("*.v")
    assert {path.name for path in paths if not {"sim", "formal"} & {*path.parts}} <= linted_names
