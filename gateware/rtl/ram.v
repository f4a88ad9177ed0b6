// A RAM with one write port and one read port, in the form that maps to RAM blocks.
// A word that is read while it is written has no defined value.
`default_nettype none
`include "clog2.vh"
`include "vendor.vh"

module ram #(
    parameter WIDTH = 8,    // bits in a word
    parameter DEPTH = 1024  // words
) (
    input wire                     write_clk,
    input wire                     write,
    input wire [`CLOG2(DEPTH)-1:0] write_address,
    input wire [        WIDTH-1:0] write_data,

    input  wire                     read_clk,
    input  wire                     read,          // read_data holds its value while this is low
    input  wire [`CLOG2(DEPTH)-1:0] read_address,
    output reg  [        WIDTH-1:0] read_data
);
  generate
    if (WIDTH < 1 || DEPTH < 2) a_RAM_needs_2_words_of_1_bit_or_more stop ();
  endgenerate

  `RAM_BLOCKS reg [WIDTH-1:0] words[0:DEPTH-1];

  always @(posedge write_clk) if (write) words[write_address] <= write_data;

  always @(posedge read_clk) if (read) read_data <= words[read_address];

`ifndef SYNTHESIS
  // A RAM block powers up as zeros by itself, and a compiler may reject a long loop.
  integer i;
  initial begin
    read_data = 0;
    for (i = 0; i < DEPTH; i = i + 1) words[i] = 0;
  end
`endif
endmodule

`default_nettype wire
