// Closed-loop operation: streams samples like ring_samples, but computes each from the last result.
// A block begins by priming: the readout evaluates the current state, without a step. So the ring's
// state is all that carries over from one block to the next.
`default_nettype none
`include "clog2.vh"

module ring_loop #(
    parameter INPUTS = 1,  // words in a sample; result i feeds input i
    parameter SLOTS = 1    // cycles in which the states pass to the readout
) (
    input wire        clk,
    input wire        rst,
    input wire [15:0] length,

    input wire [128*INPUTS-1:0] settings,  // the loop section of docs/ring.md

    input wire                 results_valid,
    input wire [32*INPUTS-1:0] results,

    input  wire                 start,
    output reg                  priming,    // the current states and results are not recorded
    output reg                  streaming,  // for SLOTS cycles a sample
    output reg                  valid,      // a cycle after the first of them
    output wire [16*INPUTS-1:0] sample
);
  generate
    if (INPUTS < 1 || SLOTS < 1) INPUTS_and_SLOTS_must_be_positive stop ();
  endgenerate

  localparam SLOT_BITS = `CLOG2(SLOTS + 1);
  localparam [SLOT_BITS-1:0] LAST_SLOT = SLOTS[SLOT_BITS-1:0] - 1'b1;
  localparam [5:0] RESULT_BITS = 32;

  reg [15:0] step_count;
  reg [5:0] bit_count;
  reg [SLOT_BITS-1:0] slot;
  reg multiply_done;

  wire start_feedback = results_valid && step_count != 0;
  wire multiply = bit_count != 0, sign_bit = bit_count == 1;

  always @(posedge clk)
    if (rst) {priming, streaming, valid, step_count, bit_count, slot, multiply_done} <= 0;
    else begin
      if (start) begin
        priming    <= 1;
        step_count <= length;
      end
      if (start_feedback) begin
        priming    <= 0;
        step_count <= step_count - 1'b1;
        bit_count  <= RESULT_BITS;
      end
      if (multiply) bit_count <= bit_count - 1'b1;
      multiply_done <= sign_bit;

      if (start || multiply_done) streaming <= 1;
      if (streaming) begin
        slot <= slot == LAST_SLOT ? 0 : slot + 1'b1;
        if (slot == LAST_SLOT) streaming <= 0;
      end
      valid <= streaming && slot == 0 && !priming;
    end

  genvar i;
  generate
    for (i = 0; i < INPUTS; i = i + 1) begin : inputs
      ring_feedback feedback (
          .clk(clk), .settings(settings[128*i+:128]), .start(start_feedback),
          .result(results[32*i+:32]),
          .multiply(multiply), .sign_bit(sign_bit), .word(sample[16*i+:16])
      );
    end
  endgenerate
endmodule

`default_nettype wire
