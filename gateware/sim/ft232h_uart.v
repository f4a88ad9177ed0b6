// The pins of ft232h.v as a UART with RTS/CTS, which sends three more bytes after CTS# rises.
`default_nettype none

module ft232h_uart #(
    parameter BAUD = 12_000_000
) (
    output reg  txd = 1,
    input  wire rxd,
    output wire rts_n,
    input  wire cts_n,
    output wire busy
);
  localparam real BIT = 1e12 / BAUD;
  localparam STALL_UNIT = 16_667;

  reg sending = 0, receiving = 0;
  integer read_stall = 0;
  assign busy = sending || receiving || read_stall != 0;
  assign rts_n = ft232h.free_bytes <= 32 || read_stall != 0;

  integer skid_count = 3;
  reg [9:0] frame;
  always begin
    wait (ft232h.rx_available && (!cts_n || skid_count < 3));
    skid_count = cts_n ? skid_count + 1 : 0;
    {sending, frame} = {2'b11, ft232h.next_byte, 1'b0};
    ft232h.fpga_read_count = ft232h.fpga_read_count + 1;
    repeat (10) begin
      {frame, txd} = {1'b1, frame};
      #BIT;
    end
    #(STALL_UNIT * ft232h.get_stall_cycles(0)) sending = 0;
  end

  reg [7:0] character;
  always @(negedge rxd) begin
    receiving = 1;
    #(BIT / 2) if (rxd) ft232h.report_violation("a start bit was too short");
    repeat (8) #BIT character = {rxd, character[7:1]};
    #BIT if (!rxd) ft232h.report_violation("a stop bit was missing");
    ft232h.store_byte(character);
    receiving = 0;
  end

  always @(negedge receiving) begin
    read_stall = ft232h.get_stall_cycles(0);
    #(STALL_UNIT * read_stall) read_stall = 0;
  end
endmodule
