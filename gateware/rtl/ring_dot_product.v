// A pipelined dot product that takes new operands every cycle: an 18 x 18 multiplier for each lane,
// and a tree of adders with a register after each level.
`default_nettype none
`include "clog2.vh"

module ring_dot_product #(
    parameter LANES = 2  // products in a sum
) (
    input wire clk,
    input wire rst,

    input wire                valid,
    input wire [16*LANES-1:0] states,
    input wire [32*LANES-1:0] weights,  // only the low 18 bits of each are used

    output wire                      sum_valid,
    output wire [33+`CLOG2(LANES):0] sum
);
  generate
    if (LANES < 1) LANES_must_be_positive stop ();
  endgenerate

  localparam LEVELS = `CLOG2(LANES), PRODUCT_BITS = 34;

  reg [PRODUCT_BITS*LANES-1:0] products;
  integer i;
  always @(posedge clk)
    if (valid)
      for (i = 0; i < LANES; i = i + 1)
        products[PRODUCT_BITS*i+:PRODUCT_BITS] <=
            $signed(states[16*i+:16]) * $signed(weights[32*i+:18]);

  // Bit l + 1 is set when level l holds valid sums.
  reg  [  LEVELS:0] registered_valid;
  wire [LEVELS+1:0] stage_valid = {registered_valid, valid};
  always @(posedge clk) registered_valid <= rst ? 0 : stage_valid[LEVELS:0];

  genvar l;
  generate
    for (l = 0; l <= LEVELS; l = l + 1) begin : level
      wire [(PRODUCT_BITS+l)*((LANES-1>>l)+1)-1:0] sums;
      if (l == 0) begin : leaves
        assign sums = products;
      end else begin : branches
        adder_level #(
            .TERM_COUNT((LANES - 1 >> l - 1) + 1), .TERM_BITS(PRODUCT_BITS + l - 1)
        ) adders (
            .clk(clk), .enable(stage_valid[l]), .terms(level[l-1].sums), .sums(sums)
        );
      end
    end
  endgenerate

  assign sum_valid = stage_valid[LEVELS+1];
  assign sum = level[LEVELS].sums;
endmodule

`default_nettype wire
