// A PLL whose clock and lock are unconstrained.
`default_nettype none

module pll_200mhz (
    input  wire clk_50mhz,
    output wire clk_200mhz,
    output wire locked
);
  assign clk_200mhz = $anyseq;
  assign locked = $anyseq;
endmodule
