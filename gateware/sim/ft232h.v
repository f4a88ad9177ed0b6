// An FT232H at its pins: two buffers of 1 KiB, filled and emptied by USB at the link's rated speed.
// It ends the simulation if the FPGA breaks a rule of the datasheet. Times are in ps.
`default_nettype none

module ft232h #(
    parameter [39:0] LINK = "async",
    parameter BAUD = 12_000_000,
    parameter BUFFER_BYTES = 8192,  // more than the host and the chip ever hold of one stream
    parameter BURST = 510,          // bytes between two pauses of the synchronous TXE#
    parameter STALL_CHANCE = 0,     // in millionths, of a stall after each byte
    parameter SEED = 0
) (
    inout  wire [7:0] data,
    output wire       rxf_n,
    output wire       txe_n,
    input  wire       rd_n,
    input  wire       wr_n,
    input  wire       oe_n,
    output wire       clkout
);
  localparam CHIP_BYTES = 1024, PACKET_BYTES = 64;
  localparam USB_BYTE_TIME = LINK == "async" ? 125_000 : 25_000;  // 8 or 40 MB/s, both ways in all

  // Each stream is a ring with a running count of the bytes that have passed each point.
  reg [7:0] inbound[0:BUFFER_BYTES-1], outbound[0:BUFFER_BYTES-1];
  // by the host, in the chip, by the FPGA
  integer host_write_count = 0, chip_rx_count = 0, fpga_read_count = 0;
  // by the FPGA, to the host, by the host
  integer fpga_write_count = 0, host_read_count = 0, host_read_limit = 0;

  wire rx_available = chip_rx_count != fpga_read_count;
  wire [7:0] next_byte = inbound[fpga_read_count%BUFFER_BYTES];
  wire signed [31:0] free_bytes = CHIP_BYTES - (fpga_write_count - host_read_count);

  function integer get_minimum(input integer a, input integer b);
    get_minimum = a < b ? a : b;
  endfunction

  wire can_usb_write = host_write_count != chip_rx_count
      && chip_rx_count - fpga_read_count < CHIP_BYTES;
  wire can_usb_read = fpga_write_count != host_read_count && host_read_count < host_read_limit;
  integer packet;
  always begin
    wait (can_usb_write || can_usb_read);
    packet = get_minimum(PACKET_BYTES, get_minimum(host_write_count,
        fpga_read_count + CHIP_BYTES) - chip_rx_count);
    #(packet * USB_BYTE_TIME) chip_rx_count = chip_rx_count + packet;
    packet = get_minimum(PACKET_BYTES, get_minimum(fpga_write_count,
        host_read_limit) - host_read_count);
    #(packet * USB_BYTE_TIME) host_read_count = host_read_count + packet;
    #0;  // lets the two wires above catch up
  end

  task report_violation(input [8*64-1:0] rule);
    begin
      $display("violation at %0d ns: %0s", $time / 1000, rule);
      $finish;
    end
  endtask

  task store_byte(input [7:0] value);
    begin
      if (^value === 1'bx) report_violation("the FPGA sent an undefined byte");
      if (free_bytes == 0) report_violation("the FPGA overran the chip's buffer");
      outbound[fpga_write_count%BUFFER_BYTES] = value;
      fpga_write_count = fpga_write_count + 1;
    end
  endtask

  // How long a flag stays high, in periods of CLKOUT.
  integer seed = SEED;
  function integer get_stall_cycles(input integer shortest);
    begin
      get_stall_cycles = shortest;
      if (STALL_CHANCE != 0)
        if ($dist_uniform(seed, 0, 999_999) < STALL_CHANCE)
          get_stall_cycles = shortest + $dist_uniform(seed, 1, 60);
    end
  endfunction

  // The chip drives the bus weakly, and with X while its output is turning on or off. Any other
  // driver then shows as a difference.
  reg [7:0] bus_value = 8'bz;
  assign (pull0, pull1) data = bus_value;

  wire pins_busy;
  wire active = can_usb_write || can_usb_read || pins_busy;

  generate
    if (LINK == "uart") begin : serial
      ft232h_uart #(.BAUD(BAUD)) pins (
          .txd(data[0]), .rxd(data[1]), .rts_n(data[2]), .cts_n(data[3]), .busy(pins_busy)
      );
      assign {rxf_n, txe_n} = 2'b11;
      assign data[4] = 1;  // DTR#
      always @(data) #1 if ($time > 1 && ^data[4:0] === 1'bx) report_violation("bus contention");
    end else begin : fifo
      wire #1 contention = bus_value !== 8'bz && data !== bus_value;
      always @(posedge contention) if (contention === 1) report_violation("bus contention");

      if (LINK == "async") begin : unclocked
        ft232h_async pins (
            .data(data), .rxf_n(rxf_n), .txe_n(txe_n), .rd_n(rd_n), .wr_n(wr_n), .busy(pins_busy)
        );
      end else begin : clocked
        ft232h_sync #(.BURST(BURST)) pins (
            .data(data), .rxf_n(rxf_n), .txe_n(txe_n), .rd_n(rd_n), .wr_n(wr_n), .oe_n(oe_n),
            .clkout(clkout), .busy(pins_busy)
        );
      end
    end
  endgenerate
endmodule
