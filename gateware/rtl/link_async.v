// The FT232H's asynchronous 245 FIFO, polled at 50 MHz.
// A write takes 120 ns and a read 140 ns; one runs while the other's flag recovers.
`default_nettype none

module link_async (
    input wire clk,

    input  wire [7:0] bus_in,
    output reg  [7:0] bus_out = 0,
    output reg        bus_drive = 0,
    input  wire       rxf_n,
    input  wire       txe_n,
    output reg        rd_n = 1,
    output reg        wr_n = 1,

    output reg  [7:0] rx_data = 0,
    output reg        rx_valid = 0,
    input  wire       rx_ready,
    input  wire [7:0] tx_data,
    input  wire       tx_valid,
    output wire       tx_ready
);
  // A strobe lasts 40 ns. Its flag is then stale for 14 ns plus the pad and synchroniser delays,
  // which the following states cover.
  localparam [3:0] IDLE = 0,
      WRITE_1 = 1, WRITE_2 = 2, WRITE_HOLD = 3,
      READ_1 = 4, READ_2 = 5, READ_WAIT_1 = 6, READ_WAIT_2 = 7, READ_WAIT_3 = 8;

  reg [3:0] state = IDLE;

  wire rxf_n_sync, txe_n_sync;
  synchroniser #(.WIDTH(2), .INITIAL(2'b11), .EARLY(1)) flags (
      .clk(clk), .in({rxf_n, txe_n}), .out({rxf_n_sync, txe_n_sync})
  );

  assign tx_ready = state == WRITE_1;

  always @(posedge clk)
    case (state)
      IDLE:
      if (bus_drive && tx_valid && !txe_n_sync) begin
        wr_n  <= 0;
        state <= WRITE_1;
      end else if (!rxf_n_sync && rx_ready) begin
        bus_drive <= 0;
        if (!bus_drive) begin
          rd_n  <= 0;
          state <= READ_1;
        end
      end else begin
        bus_out   <= tx_data;  // ahead of TXE#, so that WR# can fall at once
        bus_drive <= tx_valid;
      end

      WRITE_1: state <= WRITE_2;
      WRITE_2: begin
        wr_n  <= 1;
        state <= WRITE_HOLD;
      end
      WRITE_HOLD: begin
        bus_drive <= 0;
        state     <= IDLE;
      end

      READ_1: state <= READ_2;
      READ_2: begin
        rx_data  <= bus_in;
        rx_valid <= 1;
        rd_n     <= 1;
        state    <= READ_WAIT_1;
      end
      READ_WAIT_1: begin
        rx_valid <= 0;
        state    <= READ_WAIT_2;
      end
      READ_WAIT_2: state <= READ_WAIT_3;
      default: state <= IDLE;
    endcase
endmodule

`default_nettype wire
