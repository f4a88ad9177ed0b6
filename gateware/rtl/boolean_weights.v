// The readout's weights: written a byte at a time, read a row at a time, and zeroed by a reset.
// A write changes one byte of a row read the cycle before, so the RAM needs no byte enables.
`default_nettype none
`include "clog2.vh"

module boolean_weights #(
    parameter ROW_BYTES = 80,  // weights that are read at once
    parameter ROWS = 2         // in the RAM
) (
    input  wire clk,
    input  wire rst,
    output reg  clearing,

    input wire        write,    // at most every other cycle
    input wire [23:0] address,
    input wire [ 7:0] data,

    input  wire                    read,
    input  wire [`CLOG2(ROWS)-1:0] read_row,
    output wire [ 8*ROW_BYTES-1:0] weights
);
  generate
    if (ROW_BYTES < 2 || ROWS < 2) ROW_BYTES_and_ROWS_must_be_2_or_more stop ();
  endgenerate

  localparam ROW_BITS = `CLOG2(ROWS), COLUMN_BITS = `CLOG2(ROW_BYTES);
  localparam [ROW_BITS-1:0] LAST_ROW = ROWS[ROW_BITS-1:0] - 1'b1;

  // Multiplying by the reciprocal, rounded up at this precision, gives the exact quotient.
  localparam SHIFT = ROW_BITS + 2 * COLUMN_BITS;
  localparam [63:0] RECIPROCAL = ((64'd1 << SHIFT) - 1) / (64'd1 * ROW_BYTES) + 1;

  reg row_valid, rd_valid;
  reg [ROW_BITS-1:0] row;
  reg [COLUMN_BITS-1:0] low_address, column;
  reg [7:0] wr_byte;

  wire [63:0] quotient = address[ROW_BITS+COLUMN_BITS-1:0] * RECIPROCAL;
  wire [31:0] row_start = row * ROW_BYTES;
  wire unused = &{quotient, row_start, address};

  always @(posedge clk)
    if (rst) begin
      {row_valid, rd_valid, row, column, wr_byte} <= 0;
      clearing <= 1;
    end else if (clearing) begin
      row      <= row + 1'b1;
      clearing <= row != LAST_ROW;
    end else if (write || row_valid || rd_valid) begin
      row_valid <= write;
      rd_valid  <= row_valid;
      if (write) begin
        row         <= quotient[SHIFT+:ROW_BITS];
        low_address <= address[COLUMN_BITS-1:0];
        wr_byte     <= data;
      end
      if (row_valid) column <= low_address - row_start[COLUMN_BITS-1:0];
    end

  localparam [8*ROW_BYTES-1:0] LOW_BYTE_MASK = 255;
  reg [8*ROW_BYTES-1:0] byte_mask, merged_row;
  always @* byte_mask = LOW_BYTE_MASK << {column, 3'b000};
  always @* merged_row = weights & ~byte_mask | {ROW_BYTES{wr_byte}} & byte_mask;

  ram #(.WIDTH(8 * ROW_BYTES), .DEPTH(ROWS)) rows (
      .write_clk(clk), .write(clearing || rd_valid), .write_address(row),
      .write_data(clearing ? {8 * ROW_BYTES{1'b0}} : merged_row),
      .read_clk(clk), .read(read || row_valid), .read_address(row_valid ? row : read_row),
      .read_data(weights)
  );
endmodule

`default_nettype wire
