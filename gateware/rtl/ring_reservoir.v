// The ring: every neuron takes its step in the same clock cycle, and none has a multiplier.
// All share one v, so each input is multiplied once for the whole ring.
`default_nettype none

module ring_reservoir #(
    parameter NODES = 2,      // neurons in the ring
    parameter INPUTS = 1,     // words in a sample
    parameter BITS = 16,      // the top bits of a word that a neuron works on
    parameter SUM_BITS = 19,  // enough that a neuron's sum cannot overflow
    parameter SMOOTH = 0      // 1 for the smooth activation, which takes two cycles per sample
) (
    input wire clk,
    input wire clear,

    input wire [8*(4+(2+INPUTS)*NODES)-1:0] weights,  // the reservoir section of docs/ring.md

    input wire        shift,  // each state moves on to the next neuron, and neuron 0 takes the word
    input wire [15:0] word,

    input  wire                 sample_valid,  // 2 + SMOOTH cycles later, the states have stepped
    input  wire [16*INPUTS-1:0] sample,
    output reg  [ 16*NODES-1:0] states
);
  generate
    if (NODES < 1 || INPUTS < 1) NODES_and_INPUTS_must_be_positive stop_1 ();
    if (BITS > 16) BITS_must_be_at_most_16 stop_2 ();
  endgenerate

  localparam BIASES_OFFSET = 32, SIGNS_OFFSET = BIASES_OFFSET + 16 * NODES;
  localparam UNUSED_BITS = 16 - BITS;  // at the bottom of every word

  wire [15:0] r = weights[15:0], v = weights[31:16];
  wire unused = &{weights, sample, word};

  reg [1:0] valid_pipeline = 0;
  always @(posedge clk) valid_pipeline <= {valid_pipeline[0], sample_valid};
  wire step = valid_pipeline[SMOOTH];

  reg [SUM_BITS*INPUTS-1:0] input_terms = 0, negated_input_terms = 0;
  wire [BITS-1:0] state[0:NODES-1];

  genvar i;
  generate
    for (i = 0; i < INPUTS; i = i + 1) begin : inputs
      wire [SUM_BITS-1:0] product;
      ring_multiply #(.BITS(BITS), .SUM_BITS(SUM_BITS)) input_multiplier (
          .weight(v), .word(sample[16*i+UNUSED_BITS+:BITS]), .product(product)
      );
      always @(posedge clk)
        if (sample_valid) begin
          input_terms[SUM_BITS*i+:SUM_BITS]         <= product;
          negated_input_terms[SUM_BITS*i+:SUM_BITS] <= -product;
        end
    end

    for (i = 0; i < NODES; i = i + 1) begin : neurons
      wire [15:0] state_word;
      wire [BITS-1:0] neighbour = state[(i+NODES-1)%NODES];
      ring_neuron #(.BITS(BITS), .SUM_BITS(SUM_BITS), .INPUTS(INPUTS), .SMOOTH(SMOOTH)) neuron (
          .clk(clk), .clear(clear), .step(step),
          .shift(shift), .shifted_in(i == 0 ? word[UNUSED_BITS+:BITS] : neighbour),
          .r(r), .bias(weights[BIASES_OFFSET+16*i+UNUSED_BITS+:BITS]),
          .signs(weights[SIGNS_OFFSET+8*INPUTS*i+:8*INPUTS]),
          .input_terms(input_terms), .negated_input_terms(negated_input_terms),
          .neighbour(neighbour), .state(state[i]), .word(state_word)
      );
      always @* states[16*i+:16] = state_word;
    end
  endgenerate
endmodule

`default_nettype wire
