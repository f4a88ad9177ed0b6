// A block's states or results: stored a wide row a cycle, and sent a byte at a time.
// A step takes ROWS_PER_STEP rows, and need not fill its last.
`default_nettype none
`include "clog2.vh"

module ring_record #(
    parameter ROW_BYTES = 4,      // stored in a cycle
    parameter ROWS_PER_STEP = 1,  // cycles a step
    parameter STEP_BYTES = 4,     // sent for each step
    parameter STEPS = 2           // in the longest block
) (
    input wire        clk,
    input wire        rst,
    input wire [15:0] length,

    input  wire                   block_start,
    input  wire                   store,
    input  wire [8*ROW_BYTES-1:0] row,
    output reg                    recording,

    input  wire       start,
    output reg  [7:0] data,
    output reg        valid,
    output reg        last,
    input  wire       ready
);
  generate
    if (ROW_BYTES < 2 || STEP_BYTES > ROW_BYTES * ROWS_PER_STEP)
      a_step_must_fit_its_rows_of_2_bytes_or_more stop ();
  endgenerate

  localparam ROWS = STEPS * ROWS_PER_STEP;
  localparam ROW_BITS = `CLOG2(ROWS), COLUMN_BITS = `CLOG2(ROW_BYTES);
  localparam BYTE_BITS = `CLOG2(STEP_BYTES);
  localparam [COLUMN_BITS-1:0] LAST_COLUMN = ROW_BYTES[COLUMN_BITS-1:0] - 1'b1;
  localparam [BYTE_BITS-1:0] LAST_BYTE = STEP_BYTES[BYTE_BITS-1:0] - 1'b1;

  reg [ROW_BITS-1:0] write_row, read_row, last_row;
  wire [31:0] row_count = length * ROWS_PER_STEP[15:0];
  wire unused = &row_count;

  always @(posedge clk)
    if (rst) {recording, write_row} <= 0;
    else if (block_start) begin
      recording <= 1;
      write_row <= 0;
    end else if (store) begin
      recording <= write_row != last_row;
      write_row <= write_row + 1'b1;
    end

  reg reading;
  reg [COLUMN_BITS-1:0] column;
  reg [BYTE_BITS-1:0] byte_index;
  wire [8*ROW_BYTES-1:0] rd_data;

  wire advance = reading && (ready || !valid);
  wire end_of_step = byte_index == LAST_BYTE;
  wire end_of_row = end_of_step || column == LAST_COLUMN;
  wire end_of_record = end_of_step && read_row == last_row;
  wire [ROW_BITS-1:0] next_row = start ? 0 : read_row + 1'b1;
  wire rd_enable = start || (advance && end_of_row && !end_of_record);

  ram #(.WIDTH(8 * ROW_BYTES), .DEPTH(ROWS)) rows (
      .write_clk(clk), .write(store), .write_address(write_row), .write_data(row),
      .read_clk(clk), .read(rd_enable), .read_address(next_row), .read_data(rd_data)
  );

  always @(posedge clk)
    if (rst) {reading, valid, last, data, column, byte_index, read_row, last_row} <= 0;
    else begin
      if (block_start || start) last_row <= row_count[ROW_BITS-1:0] - 1'b1;
      if (rd_enable) read_row <= next_row;
      if (start) reading <= 1;
      if (advance) begin
        data       <= rd_data[8*column+:8];
        last       <= end_of_record;
        reading    <= !end_of_record;
        column     <= end_of_row ? 0 : column + 1'b1;
        byte_index <= end_of_step ? 0 : byte_index + 1'b1;
      end
      valid <= advance || (valid && !ready);
    end
endmodule

`default_nettype wire
