// link_sync transfers each byte once and in order, in both directions, for any sequence of flags.
// Each side sends the values of a counter, whose period is twice the replay buffer's depth.
`default_nettype none

module sync_order (
    input wire clk, rxf_n, txe_n, rx_ready, tx_valid
);
  reg [3:0] tx_count = 0, written_count = 0, read_count = 0, rx_count = 0;
  wire [7:0] bus_out, rx_data;
  wire rd_n, wr_n, rx_valid, tx_ready;

  link_sync link (
      .clk(clk), .flush(1'b0), .bus_in({4'd0, read_count}), .bus_out(bus_out),
      .rxf_n(rxf_n), .txe_n(txe_n), .rd_n(rd_n), .wr_n(wr_n),
      .rx_data(rx_data), .rx_valid(rx_valid), .rx_ready(rx_ready),
      .tx_data({4'd0, tx_count}), .tx_valid(tx_valid), .tx_ready(tx_ready)
  );

  wire is_read = !rd_n && !rxf_n, is_written = !wr_n && !txe_n;
  reg was_rejected = 0;
  always @(posedge clk) begin
    if (tx_valid && tx_ready) tx_count <= tx_count + 1;
    if (is_written) written_count <= written_count + 1;
    if (is_read) read_count <= read_count + 1;
    if (rx_valid) rx_count <= rx_count + 1;
    if (!wr_n && txe_n) was_rejected <= 1;
  end

  always @* begin
    if (is_written) assert (bus_out == written_count && written_count != tx_count);
    if (rx_valid) assert (rx_data == rx_count);
    assert (read_count == ((rx_count + rx_valid) & 15));
    cover (was_rejected && written_count == 10 && rx_count == 2);
  end
endmodule
