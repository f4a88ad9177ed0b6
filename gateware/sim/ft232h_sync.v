// The pins of ft232h.v as a synchronous 245 FIFO, always as slow as the datasheet allows.
`default_nettype none

module ft232h_sync #(
    parameter BURST = 510
) (
    input  wire [7:0] data,
    output reg        rxf_n = 1,
    output reg        txe_n = 1,
    input  wire       rd_n,
    input  wire       wr_n,
    input  wire       oe_n,
    output reg        clkout = 0,
    output wire       busy
);
  localparam HIGH = 8_333, LOW = 8_334, RESPONSE = 9_000, SETUP = 7_500, BURST_PAUSE = 10;

  always begin
    #LOW clkout = 1;
    #HIGH clkout = 0;
  end

  time strobe_changed = 0, data_changed = 0;
  always @(rd_n, wr_n, oe_n) strobe_changed = $time;
  always @(data) data_changed = $time;

  reg oe_was_low = 0;
  integer read_pause = 0, write_pause = 0;
  assign busy = read_pause != 0 || write_pause != 0;

  always @(posedge clkout) begin
    if ($time - strobe_changed < SETUP) ft232h.report_violation("a strobe missed its setup time");

    if (!rd_n) begin
      if (oe_n || !oe_was_low) ft232h.report_violation("OE# was not low a clock before RD#");
      if (!rxf_n) begin
        ft232h.fpga_read_count = ft232h.fpga_read_count + 1;
        read_pause   = ft232h.get_stall_cycles(0);
      end
    end

    if (!wr_n) begin
      if (!oe_n) ft232h.report_violation("WR# and OE# were low together");
      if (!txe_n) begin
        if ($time - data_changed < SETUP) ft232h.report_violation("data missed its setup time");
        ft232h.store_byte(data);
        write_pause = ft232h.get_stall_cycles(ft232h.fpga_write_count % BURST == 0
            ? BURST_PAUSE : 0);
      end
    end

    oe_was_low = !oe_n;
    if (!oe_n) ft232h.bus_value <= #1 8'bx;
    #RESPONSE;
    rxf_n = read_pause != 0 || !ft232h.rx_available;
    txe_n = write_pause != 0 || ft232h.free_bytes == 0;
    ft232h.bus_value = oe_n ? 8'bz : rxf_n ? 8'bx : ft232h.next_byte;
    if (read_pause != 0) read_pause = read_pause - 1;
    if (write_pause != 0) write_pause = write_pause - 1;
  end

  always @(negedge oe_n) ft232h.bus_value = 8'bx;
endmodule
