// One output: (weights . features >> 14) + intercept, LEVELS + 1 cycles after the partial sums of
// the dot product. This is the top of the adder tree, with nodes numbered as in export_subtree.
`default_nettype none

module export_readout #(
    parameter TOTAL_BITS = 46,  // of each partial sum: the output's 32, and the dropped bits
    parameter LEVELS = 0,       // of adders above the subtrees
    parameter [31:0] INTERCEPT = 0,
    // For each node, the ADDER of export_adder. Node 0 adds node 1 to the intercept, at full width.
    parameter [(20<<LEVELS)-1:0] ADDERS = 0
) (
    input  wire                            clk,
    input  wire [(TOTAL_BITS<<LEVELS)-1:0] partial_sums,
    output wire [                    31:0] result
);
  localparam DROPPED_BITS = TOTAL_BITS - 32, LEAVES = 1 << LEVELS;
  localparam [TOTAL_BITS-1:0] START = {INTERCEPT, {DROPPED_BITS{1'b0}}};

  wire [TOTAL_BITS-1:0] node[1:2*LEAVES-1]  /* verilator split_var */;

  genvar i;
  generate
    for (i = 0; i < LEAVES; i = i + 1) begin : leaves
      assign node[LEAVES+i] = partial_sums[TOTAL_BITS*i+:TOTAL_BITS];
    end

    for (i = 1; i < LEAVES; i = i + 1) begin : adders
      export_adder #(.TOTAL_BITS(TOTAL_BITS), .ADDER(ADDERS[20*i+:20])) adder (
          .clk(clk), .left(node[2*i]), .right(node[2*i+1]), .sum(node[i])
      );
    end
  endgenerate

  reg [TOTAL_BITS-1:0] total;
  always @(posedge clk) total <= ADDERS[16] ? START - node[1] : START + node[1];

  assign result = total[DROPPED_BITS+:32];
  wire unused = &total[DROPPED_BITS-1:0];
endmodule

`default_nettype wire
