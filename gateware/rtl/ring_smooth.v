// The smooth activation: c - c|c|/4, where c is the sum clamped to ±2. That is ±(1 - margin²),
// where the margin is the sum's distance from the nearer limit. The latency is one cycle.
`default_nettype none

module ring_smooth #(
    parameter BITS = 16,         // of a state
    parameter SUM_BITS = 19,     // of the sum
    parameter COMBINATIONAL = 0  // 1 removes the register, for a latency of 0
) (
    input  wire                clk,
    input  wire [SUM_BITS-1:0] sum,
    output wire [    BITS-1:0] level
);
  generate
    if (BITS < 2 || SUM_BITS <= BITS) SUM_BITS_must_exceed_BITS_of_2_or_more stop ();
  endgenerate

  wire is_negative = sum[SUM_BITS-1];
  wire is_within_limits = sum[SUM_BITS-1:BITS] == {SUM_BITS - BITS{is_negative}};

  wire [BITS-1:0] next_margin = !is_within_limits ? 0 : is_negative
      ? sum[BITS-1:0] : ~sum[BITS-1:0];

  reg negative_reg;
  reg [BITS-1:0] margin_reg;
  always @(posedge clk) {negative_reg, margin_reg} <= {is_negative, next_margin};

  wire negative = COMBINATIONAL ? is_negative : negative_reg;
  wire [BITS-1:0] margin = COMBINATIONAL ? next_margin : margin_reg;

  // The square, by shifts and adds. Bit i adds 2^i (2^i + 2 × the bits below it). The rows of the
  // low half sum to less than half an LSB of `level`, and are omitted.
  localparam [2*BITS-1:0] ONE = 1;
  wire [2*BITS-1:0] wide_margin = {{BITS{1'b0}}, margin};
  reg [2*BITS-1:0] square, row;
  integer i;
  always @* begin
    square = ONE << BITS;  // rounds to the nearest
    for (i = BITS / 2; i < BITS; i = i + 1) begin
      row = (ONE << 2 * i) + ((wide_margin & ((ONE << i) - ONE)) << i + 1);
      square = square + (row & {2 * BITS{margin[i]}});
    end
  end

  wire [BITS-2:0] scaled_square = square[2*BITS-1:BITS+1];
  wire unused = &square[BITS:0];
  assign level = {negative, negative ? scaled_square : ~scaled_square};
endmodule

`default_nettype wire
