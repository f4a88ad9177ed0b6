// The board and its FT232H, run in slices for a host on standard input and output.
//
// To the host:    "slice <time in ps> <idle> <free bytes> <bytes in hex>"
// From the host:  "<press KEY0> <free bytes> <count>", then that many bytes in hex
//
// Simulated time stops until the host responds, and the simulation ends with its input.
`default_nettype none
`include "design.vh"

module bench;
  parameter PAUSE_PLL = 1;

  localparam STDIN = 32'h8000_0000, BUFFER_BYTES = 8192, HOST_BYTES = 2048, STEPS_PER_SLICE = 40;
  localparam [63:0] BIT_TIME = `RCLAB_LINK == "uart" ? 64'd1_000_000_000_000 / `RCLAB_BAUD : 0;
  localparam [63:0] STEP = 500_000 + 2 * BIT_TIME;  // longer than any pause in the board's work

  reg clock = 0, key_n = 1;
  always #10_000 clock = !clock;

  wire [7:0] data, leds;
  wire rxf_n, txe_n, rd_n, wr_n, oe_n, clkout;

  rclab_top board (
      .CLOCK(clock), .KEY_N(key_n), .LED(leds),
      .FT_DATA(data), .FT_RXF_N(rxf_n), .FT_TXE_N(txe_n), .FT_RD_N(rd_n), .FT_WR_N(wr_n),
      .FT_SIWU_N(), .FT_CLKOUT(clkout), .FT_OE_N(oe_n)
  );
  ft232h #(.BUFFER_BYTES(BUFFER_BYTES), .LINK(`RCLAB_LINK), .BAUD(`RCLAB_BAUD)) chip (
      .data(data), .rxf_n(rxf_n), .txe_n(txe_n), .rd_n(rd_n), .wr_n(wr_n), .oe_n(oe_n),
      .clkout(clkout)
  );

`include "overrides.vh"

  // A PLL's clock is the most expensive signal to simulate, and an idle core does not use it.
  wire pll_enable = !PAUSE_PLL || board.rst || board.busy;

  // The board is idle after a step in which none of this was ever true.
  wire active = chip.active || board.rst || board.busy || board.commands.received
      || (board.tx_ready && (board.tx_valid || board.commands.replying));
  reg idle = 0;
  always @(posedge active) idle = 0;

  integer press_key, host_free_bytes, count, reported_count = 0, steps;
  reg [7:0] value;

  initial begin
    #STEP wait (!board.rst);
    forever begin
      $write("slice %0d %0d %0d ", $time, idle,
          HOST_BYTES - (chip.host_write_count - chip.chip_rx_count));
      while (reported_count < chip.host_read_count) begin
        $write("%h", chip.outbound[reported_count%BUFFER_BYTES]);
        reported_count = reported_count + 1;
      end
      $display;
      $fflush;

      if ($fscanf(STDIN, "%d %d %d", press_key, host_free_bytes, count) != 3) $finish;
      chip.host_read_limit = reported_count + host_free_bytes;
      repeat (count) begin
        if ($fscanf(STDIN, "%h", value) != 1) $finish;
        chip.inbound[chip.host_write_count%BUFFER_BYTES] = value;
        chip.host_write_count = chip.host_write_count + 1;
      end

      if (press_key) begin
        key_n = 0;  // A real key press lasts until all bytes in flight are discarded.
        #STEP wait (chip.fpga_read_count == chip.host_write_count) key_n = 1;
        wait (!board.rst);
      end

      idle = 0;
      for (steps = 0; steps < STEPS_PER_SLICE && !idle; steps = steps + 1) begin
        #1 idle = active === 0;
        #(STEP - 1);
      end
    end
  end
endmodule
