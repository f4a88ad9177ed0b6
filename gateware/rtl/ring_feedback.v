// Converts a result to the next input: (result × gain + offset) >> 32, clamped to [low, high]. The
// multiplication is bit-serial, so it needs one adder and no multiplier.
`default_nettype none

module ring_feedback (
    input wire clk,

    input wire [127:0] settings,  // one input's part of the loop section of docs/ring.md

    input  wire        start,
    input  wire [31:0] result,
    input  wire        multiply,  // for the 32 cycles after `start`
    input  wire        sign_bit,  // in the last of them
    output reg  [15:0] word       // ready three cycles after that
);
  wire signed [49:0] gain = {2'b00, settings[47:0]};
  wire signed [49:0] offset = {{2{settings[95]}}, settings[95:48]};
  wire signed [49:0] low = {{34{settings[111]}}, settings[111:96]};
  wire signed [49:0] high = {{34{settings[127]}}, settings[127:112]};

  reg [31:0] multiplier_bits;
  reg signed [49:0] accumulator;
  wire signed [49:0] partial_product = !multiplier_bits[0] ? 50'sd0 : sign_bit ? -gain : gain;

  always @(posedge clk)
    if (start) begin
      multiplier_bits <= result;
      accumulator     <= offset;
    end else if (multiply) begin
      multiplier_bits <= multiplier_bits >> 1;
      accumulator     <= (accumulator + partial_product) >>> 1;
    end

  reg signed [49:0] clamped_low;
  always @(posedge clk) begin
    clamped_low <= accumulator < low ? low : accumulator;
    word        <= clamped_low > high ? high[15:0] : clamped_low[15:0];
  end
endmodule

`default_nettype wire
