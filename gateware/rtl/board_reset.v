// Asserts `rst` at power-up and while `key_n` is low, then holds it until both FIFOs are drained.
`default_nettype none

module board_reset (
    input  wire clk,
    input  wire key_n,
    output wire rst
);
  wire key_n_sync;
  synchroniser #(.INITIAL(1'b1)) key (.clk(clk), .in(key_n), .out(key_n_sync));

  localparam [11:0] POWER_UP_COUNT = 2048 - 16;  // the FIFOs start empty
  reg [11:0] cycle_count = POWER_UP_COUNT;
  assign rst = !cycle_count[11];

  always @(posedge clk)
    if (!key_n_sync) cycle_count <= 0;
    else if (rst) cycle_count <= cycle_count + 1'b1;
endmodule

`default_nettype wire
