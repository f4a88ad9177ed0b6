// One of the three host interfaces to the FT232H, as two buffered byte streams on the system clock.
// Unused pins are high-impedance, because the chip's EEPROM may configure them as outputs.
`default_nettype none

module host_link #(
    parameter [39:0] LINK = "async",  // or "sync" or "uart"
    parameter BAUD = 12_000_000       // of the UART
) (
    input wire clk,
    input wire rst,  // drains both FIFOs, one byte per cycle

    inout  wire [7:0] ft_data,
    input  wire       ft_rxf_n,
    input  wire       ft_txe_n,
    output wire       ft_rd_n,
    output wire       ft_wr_n,
    output wire       ft_oe_n,
    output wire       ft_siwu_n,
    input  wire       ft_clkout,

    output wire [7:0] rx_data,
    output wire       rx_valid,
    input  wire       rx_ready,
    input  wire [7:0] tx_data,
    input  wire       tx_valid,
    output wire       tx_ready,
    output wire       error
);
  generate
    if (LINK != "async" && LINK != "sync" && LINK != "uart")
      LINK_must_be_async_sync_or_uart stop ();
  endgenerate

  wire link_clk = LINK == "sync" ? ft_clkout : clk;
  wire flush;
  wire [7:0] in_data, out_data;
  wire in_valid, in_ready, out_valid, out_ready;

  byte_fifo from_host (
      .in_clk(link_clk), .in_data(in_data), .in_valid(in_valid), .in_ready(in_ready),
      .out_clk(clk), .out_data(rx_data), .out_valid(rx_valid), .out_ready(rx_ready || rst)
  );
  byte_fifo to_host (
      .in_clk(clk), .in_data(tx_data), .in_valid(tx_valid && tx_ready), .in_ready(tx_ready),
      .out_clk(link_clk), .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready || flush)
  );
  wire link_tx_valid = out_valid && !flush;

  generate
    if (LINK == "async") begin : async_fifo
      wire [7:0] bus_out;
      wire bus_drive;
      link_async link (
          .clk(clk), .bus_in(ft_data), .bus_out(bus_out), .bus_drive(bus_drive),
          .rxf_n(ft_rxf_n), .txe_n(ft_txe_n), .rd_n(ft_rd_n), .wr_n(ft_wr_n),
          .rx_data(in_data), .rx_valid(in_valid), .rx_ready(in_ready),
          .tx_data(out_data), .tx_valid(link_tx_valid), .tx_ready(out_ready)
      );
      assign ft_data = bus_drive ? bus_out : 8'bz;
      assign ft_oe_n = 1'bz;
      assign ft_siwu_n = 1;
      assign flush = rst;
      assign error = 0;

    end else if (LINK == "sync") begin : sync_fifo
      wire [7:0] bus_out;
      wire bus_drive;
      synchroniser reset (.clk(ft_clkout), .in(rst), .out(flush));
      link_sync link (
          .clk(ft_clkout), .flush(flush),
          .bus_in(ft_data), .bus_out(bus_out), .bus_drive(bus_drive),
          .rxf_n(ft_rxf_n), .txe_n(ft_txe_n), .rd_n(ft_rd_n), .wr_n(ft_wr_n), .oe_n(ft_oe_n),
          .rx_data(in_data), .rx_valid(in_valid), .rx_ready(in_ready),
          .tx_data(out_data), .tx_valid(link_tx_valid), .tx_ready(out_ready)
      );
      assign ft_data = bus_drive ? bus_out : 8'bz;
      assign ft_siwu_n = 1;
      assign error = 0;

    end else begin : uart
      link_uart #(.BAUD(BAUD)) link (
          .clk(clk), .txd(ft_data[0]), .rxd(ft_data[1]), .rts_n(ft_data[2]), .cts_n(ft_data[3]),
          .rx_data(in_data), .rx_valid(in_valid), .rx_ready(in_ready),
          .tx_data(out_data), .tx_valid(link_tx_valid), .tx_ready(out_ready), .error(error)
      );
      assign {ft_rd_n, ft_wr_n, ft_oe_n, ft_siwu_n} = 4'bz;
      assign flush = rst;
      wire unused = &{ft_data[7:4], ft_rxf_n, ft_txe_n};
    end
  endgenerate
endmodule

`default_nettype wire
