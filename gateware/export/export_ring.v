// ring_neuron instances in a ring with constant weights. All that does not depend on a state is
// summed in earlier stages, which leaves the least logic between one neuron and the next.
`default_nettype none

module export_ring #(
    parameter NODES = 2,      // neurons in the ring
    parameter INPUTS = 1,     // words in a sample
    parameter BITS = 16,      // the top bits of a word that a neuron works on
    parameter SUM_BITS = 19,  // enough that a neuron's sum cannot overflow
    parameter SMOOTH = 0,     // 1 for the smooth activation, 0 to clip
    parameter [15:0] R = 0,   // the terms of the ring weight, as ring_multiply takes them
    parameter [15:0] V = 0,   // and those of the input weight
    parameter [16*NODES-1:0] BIASES = 0,
    parameter [INPUTS*NODES-1:0] CONNECTIONS = 0,  // for each input of each neuron, 1 to use it
    parameter [INPUTS*NODES-1:0] SIGNS = 0         // and 1 to negate it
) (
    input wire clk,
    input wire rst,

    input  wire                 sample_valid,  // 3 cycles later, the states have stepped
    input  wire [16*INPUTS-1:0] sample,
    output reg  [ 16*NODES-1:0] states
);
  localparam UNUSED_BITS = 16 - BITS;  // at the bottom of every word
  wire unused = &sample;

  reg valid_pipeline;
  always @(posedge clk) valid_pipeline <= sample_valid && !rst;

  wire [SUM_BITS*INPUTS-1:0] products;
  reg  [SUM_BITS*INPUTS-1:0] input_terms;
  always @(posedge clk) input_terms <= products;

  function [SUM_BITS-1:0] sum_input_terms(
      input [BITS-1:0] bias, input [INPUTS-1:0] connections, input [INPUTS-1:0] signs,
      input [SUM_BITS*INPUTS-1:0] terms
  );
    integer c;
    begin
      sum_input_terms = {{SUM_BITS - BITS{bias[BITS-1]}}, bias};
      for (c = 0; c < INPUTS; c = c + 1)
      if (signs[c]) sum_input_terms = sum_input_terms - terms[SUM_BITS*c+:SUM_BITS];
      else if (connections[c]) sum_input_terms = sum_input_terms + terms[SUM_BITS*c+:SUM_BITS];
    end
  endfunction

  wire [BITS-1:0] state[0:NODES-1];

  genvar i;
  generate
    for (i = 0; i < INPUTS; i = i + 1) begin : inputs
      ring_multiply #(.BITS(BITS), .SUM_BITS(SUM_BITS)) input_multiplier (
          .weight(V), .word(sample[16*i+UNUSED_BITS+:BITS]),
          .product(products[SUM_BITS*i+:SUM_BITS])
      );
    end

    for (i = 0; i < NODES; i = i + 1) begin : neurons
      reg [SUM_BITS-1:0] input_sum;
      always @(posedge clk)
        input_sum <= sum_input_terms(
            BIASES[16*i+UNUSED_BITS+:BITS], CONNECTIONS[INPUTS*i+:INPUTS], SIGNS[INPUTS*i+:INPUTS],
            input_terms
        );

      reg clear, step;  // copies for this neuron alone: one net to all the states would be slow
      (* keep *) always @(posedge clk) {clear, step} <= {rst, valid_pipeline};

      wire [15:0] state_word;
      ring_neuron #(.BITS(BITS), .SUM_BITS(SUM_BITS), .SMOOTH(SMOOTH), .STREAMING(1)) neuron (
          .clk(clk), .clear(clear), .step(step), .shift(1'b0), .shifted_in({BITS{1'b0}}),
          .r(R), .bias({BITS{1'b0}}), .signs(8'd1),
          .input_terms(input_sum), .negated_input_terms({SUM_BITS{1'b0}}),
          .neighbour(state[(i+NODES-1)%NODES]), .state(state[i]), .word(state_word)
      );
      always @* states[16*i+:16] = state_word;
    end
  endgenerate
endmodule

`default_nettype wire
