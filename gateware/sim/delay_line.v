// Replaces rtl/delay_line.v: one transport delay, in ps, for the whole chain of inverters.
`default_nettype none

module delay_line #(
    parameter PAIRS = 25,
    parameter DELAY = 500 * PAIRS
) (
    input  wire in,
    output reg  out = 0
);
  always @(in) if (in !== 1'bx) out <= #DELAY in;
endmodule
