// One output: (weights . states >> 14) + intercept. The states come in SLOTS time slots.
`default_nettype none
`include "clog2.vh"

module ring_readout #(
    parameter NODES = 2,  // neurons in the ring
    parameter LANES = 2,  // multipliers
    parameter SLOTS = 1   // cycles a step
) (
    input wire clk,
    input wire rst,

    input wire [32*NODES-1:0] weights,
    input wire [        31:0] intercept,

    input wire                valid,
    input wire [   SLOTS-1:0] slot,  // one-hot
    input wire [16*LANES-1:0] states,

    output reg         result_valid,
    output wire [31:0] result
);
  generate
    if (LANES > 2048) LANES_must_be_at_most_2048 stop ();
  endgenerate

  localparam DROPPED_BITS = 14, TOTAL_BITS = DROPPED_BITS + 32, SUM_BITS = 34 + `CLOG2(LANES);
  localparam SLOT_BITS = `CLOG2(SLOTS + 1);
  localparam [SLOT_BITS-1:0] LAST_SLOT = SLOTS[SLOT_BITS-1:0] - 1'b1;

  wire [32*LANES-1:0] lane_weights;
  ring_slot_mux #(.ROW_BITS(32 * NODES), .SLICE_BITS(32 * LANES), .SLOTS(SLOTS)) slot_mux (
      .row(weights), .slot(slot), .slice(lane_weights)
  );

  wire sum_valid;
  wire [SUM_BITS-1:0] sum;
  ring_dot_product #(.LANES(LANES)) dot_product (
      .clk(clk), .rst(rst), .valid(valid), .states(states), .weights(lane_weights),
      .sum_valid(sum_valid), .sum(sum)
  );

  reg [SLOT_BITS-1:0] slot_count;
  reg [TOTAL_BITS-1:0] total;
  assign result = total[DROPPED_BITS+:32];

  always @(posedge clk)
    if (rst) {result_valid, slot_count} <= 0;
    else begin
      result_valid <= sum_valid && slot_count == LAST_SLOT;
      if (sum_valid) begin
        slot_count <= slot_count == LAST_SLOT ? 0 : slot_count + 1'b1;
        total      <= (slot_count == 0 ? {intercept, {DROPPED_BITS{1'b0}}} : total)
            + {{TOTAL_BITS - SUM_BITS{sum[SUM_BITS-1]}}, sum};
      end
    end
endmodule

`default_nettype wire
