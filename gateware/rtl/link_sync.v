// The FT232H's synchronous 245 FIFO, on the chip's own 60 MHz clock.
// A byte moves only on an edge at which strobe and flag are both low. The directions alternate, a
// burst each. The flags arrive late in the cycle, so they are registered before use, and only WR#
// reacts to TXE# at once. Bytes that were sent but not accepted are sent again from a buffer.
`default_nettype none

module link_sync (
    input wire clk,
    input wire flush,  // discard the buffered bytes

    input  wire [7:0] bus_in,
    output reg  [7:0] bus_out = 0,
    output reg        bus_drive = 0,
    input  wire       rxf_n,
    input  wire       txe_n,
    output reg        rd_n = 1,
    output reg        wr_n = 1,
    output reg        oe_n = 1,

    output reg  [7:0] rx_data = 0,
    output wire       rx_valid,
    input  wire       rx_ready,
    input  wire [7:0] tx_data,
    input  wire       tx_valid,
    output wire       tx_ready
);
  localparam [1:0] POLL_READ = 0, READ = 1, POLL_WRITE = 2, WRITE = 3;
  reg [1:0] state = POLL_READ;

  // The pins at the last clock edge.
  reg last_rxf_n = 1, last_txe_n = 1, last_rd_n = 1, last_wr_n = 1;
  assign rx_valid = !last_rd_n && !last_rxf_n;
  wire tx_accepted = !last_wr_n && !last_txe_n;

  // The replay buffer of 8 bytes. Those from ack_ptr up to send_ptr are sent and unconfirmed.
  reg [63:0] replay_bytes = 0;
  reg [3:0] wr_ptr = 0, send_ptr = 0, ack_ptr = 0;
  wire [3:0] next_ack_ptr = flush ? wr_ptr : ack_ptr + {3'd0, tx_accepted};
  assign tx_ready = wr_ptr != (ack_ptr ^ 4'd8);

  reg burst_active = 0, last_sending = 0;
  wire sending = burst_active && !last_txe_n;
  wire can_read = !last_rxf_n && rx_ready;
  wire can_write = !last_txe_n && ack_ptr != wr_ptr && !flush;

  integer i;
  always @(posedge clk) begin
    rx_data      <= bus_in;
    last_rxf_n   <= rxf_n;
    last_txe_n   <= txe_n;
    last_rd_n    <= rd_n;
    last_sending <= sending && !flush;
    last_wr_n    <= !last_sending || last_txe_n || flush;  // wr_n itself stays in its pad

    if (tx_valid && tx_ready) begin
      for (i = 0; i < 8; i = i + 1) if (wr_ptr[2:0] == i[2:0]) replay_bytes[8*i+:8] <= tx_data;
      wr_ptr <= wr_ptr + 1'b1;
    end
    ack_ptr  <= next_ack_ptr;
    send_ptr <= sending ? send_ptr + 1'b1 : next_ack_ptr;
    bus_out  <= replay_bytes[8*send_ptr[2:0]+:8];
    wr_n     <= !sending || txe_n;

    // Neither side drives the bus in the two POLL states, which is its turnaround time.
    // Each side then drives it for a cycle before the strobe falls: a pad is slow to turn on.
    case (state)
      POLL_READ: begin
        oe_n  <= !can_read;
        state <= can_read ? READ : POLL_WRITE;
      end
      READ: begin
        rd_n <= !can_read;
        oe_n <= !can_read;
        if (!can_read) state <= POLL_WRITE;
      end
      POLL_WRITE: begin
        bus_drive    <= can_write;
        burst_active <= can_write;
        state        <= can_write ? WRITE : POLL_READ;
      end
      WRITE: begin
        burst_active <= sending && send_ptr + 1'b1 != wr_ptr && !flush;
        bus_drive    <= burst_active;
        if (!burst_active) state <= POLL_READ;
      end
    endcase
  end
endmodule

`default_nettype wire
