// A simulation model of Intel's look-up table, with a delay and a shortest pulse. Times are in ps.
`default_nettype none

module cycloneive_lcell_comb #(
    parameter [15:0] lut_mask = 16'hFFFF,
    parameter sum_lutc_input = "datac", dont_touch = "off",
    parameter DELAY = 50,  // at get_minimum SHORTEST_PULSE - 50
    parameter SHORTEST_PULSE = 100,
    parameter LATE_D = 0     // more delay, for datad alone
) (
    input  wire dataa, datab, datac, datad,
    output reg  combout = lut_mask[0]
);
  // Inputs change on a grid of 100 ps. The first stage hides the order of simultaneous changes,
  // and the second decides on pulses well away from any width that can occur.
  localparam SETTLE = 10, FILTER = SHORTEST_PULSE - 70;

  wire #LATE_D late_d = datad;
  wire #SETTLE deglitched = lut_mask[{late_d, datac, datab, dataa}];
  wire #FILTER filtered = deglitched;
  always @(filtered) if (filtered !== 1'bx) combout <= #(DELAY - SETTLE - FILTER) filtered;
endmodule
