// No link drives a data pin while the FT232H may, or within a clock cycle of that.
// The flags, the data, the reset and both clocks are unconstrained.
`default_nettype none

module bus #(
    parameter [39:0] LINK = "async"
) (
    input wire clk, clkout, rst, rxf_n, txe_n, rx_ready, tx_valid,
    input wire [7:0] tx_data
);
  wire [7:0] fpga_drives;  // see pad.v
  wire rd_n, wr_n, oe_n;

  host_link #(.LINK(LINK)) link (
      .clk(clk), .rst(rst), .ft_clkout(clkout), .ft_data(fpga_drives),
      .ft_rxf_n(rxf_n), .ft_txe_n(txe_n), .ft_rd_n(rd_n), .ft_wr_n(wr_n), .ft_oe_n(oe_n),
      .rx_ready(rx_ready), .tx_data(tx_data), .tx_valid(tx_valid)
  );

  // As a UART the chip drives TXD, RTS# and DTR#.
  wire [7:0] chip_drives = LINK == "async" ? {8{!rd_n}} : LINK == "sync" ? {8{!oe_n}} : 8'b00010101;

  wire link_clk = LINK == "sync" ? clkout : clk;
  reg [7:0] fpga_drives_prev = 0, chip_drives_prev = 0;
  reg [1:0] turnaround_count = 0;  // from the FPGA to the chip, and back
  always @(posedge link_clk) begin
    {fpga_drives_prev, chip_drives_prev} <= {fpga_drives, chip_drives};
    if (turnaround_count[0] ? |chip_drives : |fpga_drives) turnaround_count <= turnaround_count + 1;
  end

  reg contention = 0;  // a register, because ABC cannot search a design that has none
  always @($global_clock)
    contention <= |((fpga_drives | fpga_drives_prev) & (chip_drives | chip_drives_prev));

  always @* begin
    assert (!contention);
    // The pin timing of a ULX3S build allows a pad two cycles to turn on.
    if (LINK == "sync" && !wr_n) assert (&fpga_drives && &fpga_drives_prev);
    cover (turnaround_count == 3);
  end
endmodule
