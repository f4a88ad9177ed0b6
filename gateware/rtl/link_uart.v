// A UART with RTS/CTS flow control. The pins carry the FT232H's names.
`default_nettype none

module link_uart #(
    parameter BAUD = 12_000_000  // bits a second
) (
    input wire clk,  // 50 MHz

    input  wire txd,
    output wire rxd,
    input  wire rts_n,
    output reg  cts_n = 1,

    output wire [7:0] rx_data,
    output wire       rx_valid,
    input  wire       rx_ready,
    input  wire [7:0] tx_data,
    input  wire       tx_valid,
    output wire       tx_ready,
    output wire       error      // a framing error, or an overrun
);
  generate
    if (BAUD < 300 || BAUD > 12_500_000) BAUD_must_be_300_to_a_quarter_of_the_clock stop ();
  endgenerate

  localparam [63:0] PHASE_STEP = (64'd1 << 24) * BAUD / 50_000_000;
  // The FT232H sends up to 3 bytes after CTS# rises, and the FIFO can accept 12 more.
  localparam [3:0] MAX_SKID_BYTES = 8;

  wire receiver_valid, framing_error;
  uart_receiver #(.PHASE_STEP(PHASE_STEP[23:0])) receiver (
      .clk(clk), .line(txd), .data(rx_data), .valid(receiver_valid), .framing_error(framing_error)
  );

  reg [3:0] skid_count = 0;
  wire overrun = receiver_valid && !rx_ready && skid_count == MAX_SKID_BYTES;
  assign rx_valid = receiver_valid && !overrun;
  assign error = framing_error || overrun;

  always @(posedge clk) begin
    cts_n <= !rx_ready;
    if (rx_ready) skid_count <= 0;
    else if (rx_valid) skid_count <= skid_count + 1'b1;
  end

  wire rts_n_sync, transmitter_ready;
  synchroniser #(.INITIAL(1'b1)) rts (.clk(clk), .in(rts_n), .out(rts_n_sync));
  uart_transmitter #(.PHASE_STEP(PHASE_STEP[23:0])) transmitter (
      .clk(clk), .data(tx_data), .valid(tx_valid && !rts_n_sync), .ready(transmitter_ready),
      .line(rxd)
  );
  assign tx_ready = transmitter_ready && !rts_n_sync;
endmodule

`default_nettype wire
