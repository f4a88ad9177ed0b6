// A product with ±2^-a ± 2^-b: two shifts and an adder. With constant terms, the shifts are wires.
`default_nettype none

module ring_multiply #(
    parameter BITS = 16,     // of the word
    parameter SUM_BITS = 19  // of the product
) (
    input  wire [        15:0] weight,   // a byte for each term: shift[2:0], negate, present
    input  wire [    BITS-1:0] word,
    output wire [SUM_BITS-1:0] product
);
  generate
    if (SUM_BITS <= BITS) SUM_BITS_must_exceed_BITS stop ();
  endgenerate

  wire signed [SUM_BITS-1:0] wide = {{SUM_BITS - BITS{word[BITS-1]}}, word};
  wire [SUM_BITS-1:0] shifted_a = wide >>> weight[2:0], shifted_b = wide >>> weight[10:8];
  wire unused = &{weight[15:13], weight[7:5]};

  // A negation is an inversion and a carry.
  wire negate_a = &weight[4:3], negate_b = &weight[12:11];
  wire [SUM_BITS-1:0] a = !weight[4] ? 0 : negate_a ? ~shifted_a : shifted_a;
  wire [SUM_BITS-1:0] b = !weight[12] ? 0 : negate_b ? ~shifted_b : shifted_b;

  assign product = a + b + {{SUM_BITS - 1{1'b0}}, negate_a} + {{SUM_BITS - 1{1'b0}}, negate_b};
endmodule

`default_nettype wire
