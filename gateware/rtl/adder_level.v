// One registered level of an adder tree: the sum of each pair of signed terms, one bit wider.
// The last of an odd number of terms is only sign-extended.
`default_nettype none

module adder_level #(
    parameter TERM_COUNT = 2,  // terms in the input
    parameter TERM_BITS = 8    // of each term
) (
    input wire clk,
    input wire enable,

    input  wire [            TERM_BITS*TERM_COUNT-1:0] terms,
    output reg  [(TERM_BITS+1)*((TERM_COUNT+1)/2)-1:0] sums = 0
);
  generate
    if (TERM_COUNT < 1 || TERM_BITS < 1) TERM_COUNT_and_TERM_BITS_must_be_positive stop ();
  endgenerate

  localparam SUM_BITS = TERM_BITS + 1, SUM_COUNT = (TERM_COUNT + 1) / 2;

  function [SUM_BITS-1:0] sign_extend(input [TERM_BITS-1:0] term);
    sign_extend = {term[TERM_BITS-1], term};
  endfunction

  function [SUM_BITS*SUM_COUNT-1:0] add_pairs(input [TERM_BITS*TERM_COUNT-1:0] addends);
    integer i;
    begin
      for (i = 0; i < TERM_COUNT / 2; i = i + 1)
        add_pairs[SUM_BITS*i+:SUM_BITS] = sign_extend(addends[TERM_BITS*2*i+:TERM_BITS])
            + sign_extend(addends[TERM_BITS*(2*i+1)+:TERM_BITS]);
      if (TERM_COUNT % 2 == 1)
        add_pairs[SUM_BITS*(SUM_COUNT-1)+:SUM_BITS] =
            sign_extend(addends[TERM_BITS*(TERM_COUNT-1)+:TERM_BITS]);
    end
  endfunction

  wire [SUM_BITS*SUM_COUNT-1:0] next_sums = add_pairs(terms);
  always @(posedge clk) if (enable) sums <= next_sums;
endmodule

`default_nettype wire
