// A node: its truth-table LUT, then a gate that ORs in `inject`, or outputs 0 unless `enable`. Both
// are primitives, so synthesis also keeps a node whose table is constant.
`default_nettype none

module boolean_node #(
    parameter [15:0] TABLE = 0  // bit n is the output when `inputs` equals n
) (
    input  wire [3:0] inputs,
    input  wire       inject,
    input  wire       enable,
    output wire       state
);
  localparam [15:0] ENABLED_OR = 16'hFC00;  // in[3] & (in[2] | in[1])

  wire lut_output;
  logic_cell #(.MASK(TABLE)) lookup (.in(inputs), .out(lut_output));
  logic_cell #(.MASK(ENABLED_OR)) gate (.in({enable, lut_output, inject, 1'b0}), .out(state));
endmodule

`default_nettype wire
