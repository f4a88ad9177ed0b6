// The core between registers, on three pins. It then fits any package, and the paths through its
// ports are timed like the rest.
`default_nettype none
`include "options.vh"

module route_harness (
    input  wire clk,
    input  wire serial_in,
    output wire serial_out
);
  `include "numbers.vh"

`ifdef RCLAB_MODEL_TLAST
  localparam IN_BITS = 16 * INPUTS + 4, OUT_BITS = 32 * OUTPUTS + 3;
`else
  localparam IN_BITS = 16 * INPUTS + 3, OUT_BITS = 32 * OUTPUTS + 2;
`endif

  reg  [ IN_BITS-1:0] core_in;
  wire [OUT_BITS-1:0] core_out;
  reg  [OUT_BITS-1:0] signature;

  always @(posedge clk) begin
    // Without the exclusive or, the core's own input register would be merged with this one.
    core_in   <= {core_in[IN_BITS-2:0], serial_in} ^ core_in;
    signature <= signature << 1 ^ core_out;
  end
  assign serial_out = signature[OUT_BITS-1];

  rclab_model core (
`ifdef RCLAB_MODEL_TLAST
      .s_axis_tlast(core_in[IN_BITS-1]), .m_axis_tlast(core_out[OUT_BITS-1]),
`endif
      .clk(clk), .rst(core_in[0]),
      .s_axis_tdata(core_in[3+:16*INPUTS]), .s_axis_tvalid(core_in[1]),
      .s_axis_tready(core_out[0]),
      .m_axis_tdata(core_out[2+:32*OUTPUTS]), .m_axis_tvalid(core_out[1]),
      .m_axis_tready(core_in[2])
  );
endmodule

`ifdef RCLAB_MODEL_TLAST
`undef RCLAB_MODEL_TLAST
`endif
`default_nettype wire
