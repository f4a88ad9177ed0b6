// A general multiplier, as a reference for the size of gateware/rtl/ring_multiply.v. The weight is
// a signed fixed-point number with two integer bits, in the top WEIGHT_BITS of 16.
`default_nettype none

module ring_multiply #(
    parameter BITS = 16,
    parameter SUM_BITS = 19,
    parameter WEIGHT_BITS = `WEIGHT_BITS
) (
    input  wire [    15:0] weight,
    input  wire [BITS-1:0] word,
    output wire [SUM_BITS-1:0] product
);
  localparam FULL = BITS + WEIGHT_BITS;

  // Baugh and Wooley's signed array. Yosys makes it smaller than it makes a signed `*`.
  wire [WEIGHT_BITS-1:0] factor = weight[15-:WEIGHT_BITS];
  reg [FULL-1:0] full;
  reg [BITS-1:0] row;
  integer i;
  always @* begin
    full = (1 << FULL - 1) + (1 << BITS - 1) + (1 << WEIGHT_BITS - 1);
    for (i = 0; i < WEIGHT_BITS; i = i + 1) begin
      row = word & {BITS{factor[i]}} ^ (i == WEIGHT_BITS - 1 ? (1 << BITS - 1) - 1 : 1 << BITS - 1);
      full = full + ({{WEIGHT_BITS{1'b0}}, row} << i);
    end
  end

  assign product = $signed(full[FULL-1-:BITS+2]);
endmodule

`default_nettype wire
