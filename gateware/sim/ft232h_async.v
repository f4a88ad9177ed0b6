// The pins of ft232h.v as an asynchronous 245 FIFO, always as slow as the datasheet allows.
`default_nettype none

module ft232h_async (
    input  wire [7:0] data,
    output wire       rxf_n,
    output wire       txe_n,
    input  wire       rd_n,
    input  wire       wr_n,
    output wire       busy
);
  localparam RESPONSE = 14_000, STROBE = 30_000, RECOVERY = 49_000, SETUP = 5_000, HOLD = 5_000;
  localparam STALL_UNIT = 16_667;

  reg reading = 0, read_recovery = 0, writing = 0, write_recovery = 0, in_hold_time = 0;
  time read_start_time = 0, write_start_time = 0, data_changed = 0;

  assign rxf_n = read_recovery || !ft232h.rx_available;
  assign txe_n = write_recovery || ft232h.free_bytes == 0;
  assign busy = reading || writing;

  always @(negedge rd_n) begin
    if (rxf_n || reading) ft232h.report_violation("RD# fell before RXF# allowed it");
    if (!wr_n) ft232h.report_violation("RD# and WR# were low together");
    {reading, read_start_time} = {1'b1, $time};
  end

  always @(posedge rd_n)
    if (reading && $time - read_start_time < STROBE)
      ft232h.report_violation("RD# was low for under 30 ns");

  always @(posedge reading) begin
    ft232h.bus_value = 8'bx;
    #RESPONSE ft232h.bus_value = ft232h.next_byte;
    wait (rd_n) ft232h.bus_value = 8'bx;
    #RESPONSE ft232h.bus_value = 8'bz;
    read_recovery   = 1;
    ft232h.fpga_read_count = ft232h.fpga_read_count + 1;
    #(RECOVERY + STALL_UNIT * ft232h.get_stall_cycles(0)) {reading, read_recovery} = 0;
  end

  always @(negedge wr_n) begin
    if (txe_n || writing) ft232h.report_violation("WR# fell before TXE# allowed it");
    if (!rd_n) ft232h.report_violation("RD# and WR# were low together");
    if ($time - data_changed < SETUP)
      ft232h.report_violation("data changed within 5 ns before WR#");
    {writing, in_hold_time, write_start_time} = {2'b11, $time};
  end

  always @(posedge wr_n)
    if (writing && $time - write_start_time < STROBE)
      ft232h.report_violation("WR# was low for under 30 ns");

  always @(data) begin
    data_changed = $time;
    if (in_hold_time) ft232h.report_violation("data changed within 5 ns after WR#");
  end

  always @(posedge writing) begin
    #RESPONSE write_recovery = 1;
    ft232h.store_byte(data);
    wait (wr_n) #HOLD in_hold_time = 0;
    #(RECOVERY - HOLD + STALL_UNIT * ft232h.get_stall_cycles(0)) {writing, write_recovery} = 0;
  end
endmodule
