// A neuron's sum cannot overflow: the .vh files in this directory assert this for each module.
// The ring has one neuron, which is its own neighbour, and represents any neuron of a design.
`default_nettype none

module neuron #(
    parameter INPUTS = 1,
    parameter BITS = 16,
    parameter SUM_BITS = 19,
    parameter SMOOTH = 0,
    parameter LOADABLE = 0,       // 1 allows any bytes for weights. Otherwise:
    parameter [31:0] R_AND_V = 0,
    parameter MAX_BIAS = 0
) (
    input wire clk, clear, shift, sample_valid,
    input wire [15:0] word,
    input wire [16*INPUTS-1:0] sample,
    input wire [31:0] loaded_r_and_v,
    input wire signed [15:0] bias,
    input wire [8*INPUTS-1:0] signs
);
  ring_reservoir #(
      .NODES(1), .INPUTS(INPUTS), .BITS(BITS), .SUM_BITS(SUM_BITS), .SMOOTH(SMOOTH)
  ) ring (
      .clk(clk), .clear(clear), .weights({signs, bias, LOADABLE ? loaded_r_and_v : R_AND_V}),
      .shift(shift), .word(word), .sample_valid(sample_valid), .sample(sample)
  );

  wire signed [16:0] max_bias = MAX_BIAS;
  always @* if (!LOADABLE) assume (bias >= -max_bias && bias <= max_bias);
endmodule
