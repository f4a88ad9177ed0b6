// The count and CRC of a stream's bytes, laid out as in the reply to check.
`default_nettype none

module byte_tally (
    input  wire        clk,
    input  wire        clear,
    input  wire        add,
    input  wire [ 7:0] data,
    output wire [63:0] count_and_crc
);
  reg [31:0] count;
  assign count_and_crc[31:0] = count;

  always @(posedge clk)
    if (clear) count <= 0;
    else if (add) count <= count + 1'b1;

  crc32 checksum (.clk(clk), .clear(clear), .add(add), .data(data), .crc(count_and_crc[63:32]));
endmodule

`default_nettype wire
