// A partial sum of a dot product, LEVELS cycles after the features. A weight is a few signed powers
// of two, so the dot product is a sum of shifted features: the terms.
`default_nettype none

module export_subtree #(
    parameter TOTAL_BITS = 46,  // of the sum
    parameter FEATURES = 1,     // signed words
    parameter LEVELS = 1,       // of adders
    // For each term: 1 if it is present (4 bits), its shift (8) and its feature's index (16).
    parameter [(28<<LEVELS)-1:0] TERMS = 0,
    // For each node, the ADDER of export_adder. There is no node 0.
    parameter [(20<<LEVELS)-1:0] ADDERS = 0
) (
    input  wire                   clk,
    /* verilator lint_off UNUSED */
    input  wire [16*FEATURES-1:0] features,
    /* verilator lint_on UNUSED */
    output wire [ TOTAL_BITS-1:0] sum
);
  localparam LEAVES = 1 << LEVELS;

  // Node n adds nodes 2n and 2n + 1, and term t is node LEAVES + t. A node whose first term is
  // negative holds the negative of its sum, so that no adder has to negate both its operands.
  wire [TOTAL_BITS-1:0] node[1:2*LEAVES-1]  /* verilator split_var */;

  genvar i;
  generate
    for (i = 0; i < LEAVES; i = i + 1) begin : terms
      if (TERMS[28*i+24]) begin : present
        wire [15:0] word = features[16*TERMS[28*i+:16]+:16];
        assign node[LEAVES+i] = {{TOTAL_BITS - 16{word[15]}}, word} << TERMS[28*i+16+:8];
      end else begin : absent
        assign node[LEAVES+i] = 0;
      end
    end

    for (i = 1; i < LEAVES; i = i + 1) begin : adders
      export_adder #(.TOTAL_BITS(TOTAL_BITS), .ADDER(ADDERS[20*i+:20])) adder (
          .clk(clk), .left(node[2*i]), .right(node[2*i+1]), .sum(node[i])
      );
    end
  endgenerate

  assign sum = node[1];
endmodule

`default_nettype wire
