// The double-buffered input RAM. A payload is written to the bank that the last acquire did not
// use.
`default_nettype none
`include "vendor.vh"

module boolean_inputs #(
    parameter NODES = 8,     // bits in a word
    parameter WORD_BITS = 1  // of word_index
) (
    input wire       clk,
    input wire       write,
    input wire       first,    // this is a payload's first byte
    input wire [7:0] data,
    input wire       acquire,

    input  wire                 fast_clk,
    input  wire [WORD_BITS-1:0] word_index,
    output wire [    NODES-1:0] word          // two cycles later
);
  generate
    if (NODES < 1 || WORD_BITS < 1) NODES_and_WORD_BITS_must_be_positive stop ();
  endgenerate

  localparam WORD_BYTES = (NODES + 7) / 8;
  localparam [11:0] LAST_BYTE = WORD_BYTES[11:0] - 1'b1;

  reg write_bank = 0, read_bank = 0, word_valid = 0;
  reg [11:0] next_byte_index = 0;
  reg [WORD_BITS-1:0] write_index = 0;
  reg [8*WORD_BYTES-1:0] shift_register = 0;

  wire [11:0] byte_index = first ? 12'd0 : next_byte_index;
  wire [8*WORD_BYTES+7:0] shifted = {data, shift_register};
  wire unused = &shifted[7:0];

  always @(posedge clk)
    if (write || word_valid || acquire) begin
      word_valid <= write && byte_index == LAST_BYTE;
      if (word_valid) write_index <= write_index + 1'b1;
      if (acquire) read_bank <= write_bank;
      if (write) begin
        shift_register  <= shifted[8*WORD_BYTES+7:8];
        next_byte_index <= byte_index == LAST_BYTE ? 12'd0 : byte_index + 1'b1;
        if (first) begin
          write_bank  <= !read_bank;
          write_index <= 0;
        end
      end
    end

  // read_bank is stable from several cycles before a run until its end.
  `FANOUT(8) reg [WORD_BITS:0] read_address = 0;
  always @(posedge fast_clk) read_address <= {read_bank, word_index};

  ram #(.WIDTH(NODES), .DEPTH(2 << WORD_BITS)) banks (
      .write_clk(clk), .write(word_valid), .write_address({write_bank, write_index}),
      .write_data(shift_register[NODES-1:0]),
      .read_clk(fast_clk), .read(1'b1), .read_address(read_address), .read_data(word)
  );
endmodule

`default_nettype wire
