// A configure section held in registers, so that all of it can be read at once.
// Synthesis removes the bits that nothing reads.
`default_nettype none
`include "clog2.vh"

module config_registers #(
    parameter BYTES = 4,                     // in the section
    parameter [8*BYTES-1:0] RESET_VALUE = 0  // the contents after a reset
) (
    input wire clk,
    input wire rst,

    input  wire               write,
    input  wire [       23:0] address,
    input  wire [        7:0] data,
    output wire [8*BYTES-1:0] contents
);
  generate
    if (BYTES < 2) BYTES_must_be_2_or_more stop ();
  endgenerate

  (* nowrshmsk *) reg [8*BYTES-1:0] bytes;  // makes Yosys build an address decoder
  assign contents = bytes;
  wire unused = &address;

  always @(posedge clk)
    if (rst) bytes <= RESET_VALUE;
    else if (write) bytes[8*address[`CLOG2(BYTES)-1:0]+:8] <= data;
endmodule

`default_nettype wire
