// One output, every cycle: the intercept plus the weights of the nodes that are 1.
// It is a tree of adders with a register after each level, and needs no multiplier.
`default_nettype none
`include "clog2.vh"

module boolean_series_readout #(
    parameter NODES = 2,        // in the network
    parameter WEIGHT_BITS = 12  // the low bits of each weight; the rest are ignored
) (
    input wire fast_clk,

    input wire [32*NODES-1:0] weights,
    input wire [        31:0] intercept,

    input  wire             state_valid_next,
    input  wire [NODES-1:0] state,
    output wire             result_valid_next,
    output reg  [     31:0] result = 0
);
  localparam LEVELS = `CLOG2(NODES), SUM_BITS = WEIGHT_BITS + LEVELS;

  generate
    if (WEIGHT_BITS < 2 || SUM_BITS > 31) a_sum_of_weights_must_fit_31_bits stop ();
  endgenerate

  wire unused = &weights;

  wire [WEIGHT_BITS*NODES-1:0] next_terms;
  reg [WEIGHT_BITS*NODES-1:0] terms = 0;
  always @(posedge fast_clk) terms <= next_terms;

  genvar l, i;
  generate
    for (i = 0; i < NODES; i = i + 1) begin : term
      assign next_terms[WEIGHT_BITS*i+:WEIGHT_BITS] =
          weights[32*i+:WEIGHT_BITS] & {WEIGHT_BITS{state[i]}};
    end

    for (l = 0; l <= LEVELS; l = l + 1) begin : level
      wire [(WEIGHT_BITS+l)*((NODES-1>>l)+1)-1:0] sums;
      if (l == 0) begin : leaves
        assign sums = terms;
      end else begin : branches
        adder_level #(
            .TERM_COUNT((NODES - 1 >> l - 1) + 1), .TERM_BITS(WEIGHT_BITS + l - 1)
        ) adders (
            .clk(fast_clk), .enable(1'b1), .terms(level[l-1].sums), .sums(sums)
        );
      end
    end
  endgenerate

  // The terms, each level of adders and the intercept take a cycle each.
  reg [LEVELS+1:0] valid_pipeline = 0;
  wire [SUM_BITS-1:0] sum = level[LEVELS].sums;
  assign result_valid_next = valid_pipeline[LEVELS+1];

  always @(posedge fast_clk) begin
    valid_pipeline <= {valid_pipeline[LEVELS:0], state_valid_next};
    result         <= intercept + {{32 - SUM_BITS{sum[SUM_BITS-1]}}, sum};
  end
endmodule

`default_nettype wire
