// `remaining` strictly decreases in each cycle with `counting` set, so a record terminates.
`default_nettype none

module countdown (
    input wire        fast_clk,
    input wire        counting,
    input wire [47:0] remaining
);
  reg [47:0] remaining_prev = 0;
  reg counting_prev = 0;
  always @(posedge fast_clk) {counting_prev, remaining_prev} <= {counting, remaining};

  always @* if (counting_prev) assert (remaining < remaining_prev);
endmodule
