// Replaces rtl/synchroniser.v in the proofs: the same two registers, with metastability.
// Each bit that changes as it is sampled settles to its old value or its new one, by itself.
`default_nettype none

module synchroniser #(
    parameter WIDTH = 1,
    parameter [WIDTH-1:0] INITIAL = 0,
    parameter EARLY = 0
) (
    input  wire             clk,
    input  wire [WIDTH-1:0] in,
    output reg  [WIDTH-1:0] out = INITIAL
);
  reg [WIDTH-1:0] in_prev = INITIAL, metastable = INITIAL;
  always @($global_clock) in_prev <= in;

  wire [WIDTH-1:0] is_late = $anyseq;
  wire sampling_clk = EARLY ? !clk : clk;
  always @(posedge sampling_clk) metastable <= (in_prev & is_late) | (in & ~is_late);
  always @(posedge clk) out <= metastable;

  wire [2*WIDTH-1:0] stages = {in_prev, metastable};  // to lemmas
endmodule
