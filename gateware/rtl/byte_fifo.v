// A dual-clock FIFO of 2**BITS bytes, with Gray-coded pointers. It has no reset, because the
// FT232H's clock may be absent: drain it instead.
`default_nettype none

module byte_fifo #(
    parameter BITS = 10  // of a pointer
) (
    input  wire       in_clk,
    input  wire [7:0] in_data,
    input  wire       in_valid,      // writes a byte, even if in_ready is low
    output reg        in_ready = 1,  // while this is high, at least 12 more bytes fit

    input  wire       out_clk,
    output wire [7:0] out_data,
    output reg        out_valid = 0,
    input  wire       out_ready
);
  generate
    if (BITS < 5) BITS_must_be_5_or_more stop ();
  endgenerate

  localparam [BITS-1:0] ALMOST_FULL_LEVEL = {BITS{1'b1}} << 4;  // 16 below the capacity

  function [BITS-1:0] to_gray(input [BITS-1:0] count);
    to_gray = count ^ (count >> 1);
  endfunction

  reg [BITS-1:0] wr_ptr = 0, wr_ptr_gray = 0, rd_ptr = 0, rd_ptr_gray = 0;
  wire [BITS-1:0] wr_ptr_gray_sync, rd_ptr_gray_sync, rd_ptr_sync;

  synchroniser #(.WIDTH(BITS)) to_out (.clk(out_clk), .in(wr_ptr_gray), .out(wr_ptr_gray_sync));
  synchroniser #(.WIDTH(BITS)) to_in (.clk(in_clk), .in(rd_ptr_gray), .out(rd_ptr_gray_sync));

  genvar i;
  generate
    for (i = 0; i < BITS; i = i + 1) begin : from_gray
      assign rd_ptr_sync[i] = ^rd_ptr_gray_sync[BITS-1:i];
    end
  endgenerate

  wire below_almost_full = wr_ptr - rd_ptr_sync < ALMOST_FULL_LEVEL;

  always @(posedge in_clk) begin
    in_ready <= below_almost_full;
    if (in_valid) begin
      wr_ptr      <= wr_ptr + 1'b1;
      wr_ptr_gray <= to_gray(wr_ptr + 1'b1);
    end
  end

  // The RAM's output register is the head of the FIFO.
  wire advance = out_ready || !out_valid;
  wire rd_enable = advance && rd_ptr_gray != wr_ptr_gray_sync;

  always @(posedge out_clk) begin
    if (advance) out_valid <= rd_enable;
    if (rd_enable) begin
      rd_ptr      <= rd_ptr + 1'b1;
      rd_ptr_gray <= to_gray(rd_ptr + 1'b1);
    end
  end

  ram #(.WIDTH(8), .DEPTH(1 << BITS)) bytes (
      .write_clk(in_clk), .write(in_valid), .write_address(wr_ptr), .write_data(in_data),
      .read_clk(out_clk), .read(rd_enable), .read_address(rd_ptr), .read_data(out_data)
  );
endmodule

`default_nettype wire
