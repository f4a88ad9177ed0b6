// zlib's CRC-32, a byte a cycle.
`default_nettype none

module crc32 (
    input  wire        clk,
    input  wire        clear,
    input  wire        add,
    input  wire [ 7:0] data,
    output wire [31:0] crc
);
  localparam [31:0] POLYNOMIAL = 32'hEDB88320;

  function [31:0] divide_byte(input [31:0] dividend);
    integer i;
    begin
      divide_byte = dividend;
      for (i = 0; i < 8; i = i + 1)
        divide_byte = divide_byte[0] ? (divide_byte >> 1) ^ POLYNOMIAL : divide_byte >> 1;
    end
  endfunction

  reg [31:0] remainder;
  assign crc = ~remainder;

  always @(posedge clk)
    if (clear) remainder <= ~32'd0;
    else if (add) remainder <= divide_byte(remainder ^ {24'd0, data});
endmodule

`default_nettype wire
