// The capture RAM, and a stream of the last record's bytes.
// An acquire writes the bank that the last reply did not read.
`default_nettype none
`include "clog2.vh"

module boolean_records #(
    parameter NODES = 8,    // bits in a sample
    parameter SAMPLES = 2,  // in the longest record
    parameter STRIDE = 1    // bytes a cycle in a wide stream: a power of two that divides a sample
) (
    input wire                       fast_clk,
    input wire                       store,
    input wire [`CLOG2(SAMPLES)-1:0] sample_index,
    input wire [          NODES-1:0] sample,

    input wire clk,
    input wire rst,
    input wire acquire,

    input  wire                start,
    input  wire                wide,     // if low, only data[7:0] is valid
    input  wire [        15:0] samples,  // to stream
    output reg  [8*STRIDE-1:0] data,
    output reg                 valid,
    output reg                 last,
    input  wire                ready
);
  generate
    if (SAMPLES < 2) SAMPLES_must_be_2_or_more stop_1 ();
    if ((STRIDE & (STRIDE - 1)) != 0 || (NODES + 7) / 8 % STRIDE != 0)
      STRIDE_must_be_a_power_of_two_that_divides_a_sample stop_2 ();
  endgenerate

  localparam SAMPLE_BYTES = (NODES + 7) / 8;
  localparam BYTE_BITS = `CLOG2(SAMPLE_BYTES + 1);
  localparam [BYTE_BITS-1:0] ONE = 1, WIDE = STRIDE[BYTE_BITS-1:0];

  reg write_bank = 0, read_bank = 0;  // write_bank is stable throughout a run

  // Three pipeline stages advance together: address, RAM read and byte select.
  reg address_valid, rd_valid, rd_last;
  reg [15:0] row, last_row;
  reg [BYTE_BITS-1:0] stride, column, rd_column;

  wire advance = ready || !valid;
  wire end_of_row = column + stride == SAMPLE_BYTES[BYTE_BITS-1:0];
  wire end_of_record = end_of_row && row == last_row;

  wire [NODES-1:0] word;
  ram #(.WIDTH(NODES), .DEPTH(2 * SAMPLES)) banks (
      .write_clk(fast_clk), .write(store), .write_address({sample_index, write_bank}),
      .write_data(sample),
      .read_clk(clk), .read(address_valid && advance),
      .read_address({row[`CLOG2(SAMPLES)-1:0], read_bank}), .read_data(word)
  );

  wire [NODES+7:0] padded = {8'd0, word};
  wire [8*SAMPLE_BYTES-1:0] bytes = padded[8*SAMPLE_BYTES-1:0];
  wire unused = &padded;

  wire [31:0] byte_index = {{32 - BYTE_BITS{1'b0}}, rd_column};
  wire [8*STRIDE-1:0] chunk = bytes[byte_index/STRIDE*8*STRIDE+:8*STRIDE];

  always @(posedge clk) begin
    if (acquire) write_bank <= !read_bank;

    if (rst) begin
      {address_valid, rd_valid, valid} <= 0;
    end else if (start) begin
      read_bank     <= write_bank;
      address_valid <= 1;
      {row, column} <= 0;
      last_row      <= samples - 1'b1;
      stride        <= wide ? WIDE : ONE;
    end else if (advance && (address_valid || rd_valid || valid)) begin
      if (end_of_record) address_valid <= 0;
      else if (end_of_row) begin
        row    <= row + 1'b1;
        column <= 0;
      end else column <= column + stride;

      rd_valid  <= address_valid;
      rd_last   <= end_of_record;
      rd_column <= column;

      valid <= rd_valid;
      last  <= rd_last;
      data  <= chunk >> 8 * (byte_index % STRIDE);
    end
  end
endmodule

`default_nettype wire
