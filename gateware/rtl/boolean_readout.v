// The on-chip readout: adds the weights of the nodes that are 1 to each class's intercept, and
// replies with the best class and all scores.
`default_nettype none
`include "clog2.vh"

module boolean_readout #(
    parameter CLASSES = 10,  // scores in a reply
    parameter STRIDE = 1,    // bytes of the record a cycle
    parameter ROWS = 2       // cycles for the longest record: 2 or more
) (
    input  wire clk,
    input  wire rst,
    output wire busy,

    input wire        write_intercept,
    input wire        write_weight,
    input wire [23:0] address,
    input wire [ 7:0] data,

    input wire                start,
    input wire [8*STRIDE-1:0] nodes,
    input wire                nodes_valid,
    input wire                nodes_last,

    output wire [7:0] reply_data,
    output wire       reply_valid,
    output wire       reply_last,
    input  wire       reply_ready
);
  generate
    if (CLASSES < 2 || CLASSES > 64) CLASSES_must_be_2_to_64 stop_1 ();
    if (STRIDE < 1 || STRIDE > 32) STRIDE_must_be_1_to_32 stop_2 ();
  endgenerate

  localparam [2:0] IDLE = 0, ADD = 1, COMPARE = 2, SEND_CLASS = 3, SEND_LOW = 4, SEND_HIGH = 5;
  localparam [7:0] LAST_CLASS = CLASSES[7:0] - 1'b1;
  localparam SUM_BITS = 11;  // of eight int8

  reg [2:0] state;
  reg [`CLOG2(ROWS)-1:0] row;
  wire [64*STRIDE*CLASSES-1:0] weights;  // [node][class]

  boolean_weights #(.ROW_BYTES(8 * STRIDE * CLASSES), .ROWS(ROWS)) memory (
      .clk(clk), .rst(rst), .clearing(busy),
      .write(write_weight), .address(address), .data(data),
      .read(state == ADD && nodes_valid), .read_row(row), .weights(weights)
  );

  // Adding is a pipeline: fetch the weights, sum each byte's eight nodes, accumulate.
  reg rd_valid, rd_last, sum_valid, sum_last;
  reg [8*STRIDE-1:0] node_bits;
  reg [SUM_BITS*STRIDE*CLASSES-1:0] sums;  // [class][byte]
  reg [32*CLASSES-1:0] intercepts, scores;

  function [SUM_BITS-1:0] sum_byte_weights(
      input [7:0] bits, input [64*CLASSES-1:0] block, input integer class_index
  );
    reg [15*SUM_BITS-1:0] terms;
    reg [7:0] weight;
    integer n;
    begin
      for (n = 0; n < 8; n = n + 1) begin
        weight = bits[n] ? block[8*(n*CLASSES+class_index)+:8] : 8'd0;
        terms[SUM_BITS*n+:SUM_BITS] = {{SUM_BITS - 8{weight[7]}}, weight};
      end
      // A tree three adders deep: each sum of a pair goes to the end of the list.
      for (n = 0; n < 7; n = n + 1)
        terms[SUM_BITS*(8+n)+:SUM_BITS] =
            terms[SUM_BITS*2*n+:SUM_BITS] + terms[SUM_BITS*(2*n+1)+:SUM_BITS];
      sum_byte_weights = terms[SUM_BITS*14+:SUM_BITS];
    end
  endfunction

  function [31:0] sum_row(input [SUM_BITS*STRIDE-1:0] byte_sums);
    reg [15:0] total;
    integer n;
    begin
      total = 0;
      for (n = 0; n < STRIDE; n = n + 1)
        total = total + {{16 - SUM_BITS{byte_sums[SUM_BITS*(n+1)-1]}},
            byte_sums[SUM_BITS*n+:SUM_BITS]};
      sum_row = {{16{total[15]}}, total};
    end
  endfunction

  // COMPARE and the SEND states both rotate the scores through bits [31:0].
  reg [7:0] score_index, best_class;
  reg signed [31:0] best_score;
  wire signed [31:0] score = scores[31:0];
  wire [32*CLASSES-1:0] rotated_scores = {score, scores[32*CLASSES-1:32]};
  wire at_last_class = score_index == LAST_CLASS;

  wire overflows = score[31:15] != {17{score[31]}};
  wire [15:0] saturated = overflows ? {score[31], {15{!score[31]}}} : score[15:0];

  assign reply_valid = state == SEND_CLASS || state == SEND_LOW || state == SEND_HIGH;
  assign reply_last = state == SEND_HIGH && at_last_class;
  assign reply_data = state == SEND_CLASS ? best_class
      : state == SEND_LOW ? saturated[7:0] : saturated[15:8];

  integer b, c;
  always @(posedge clk)
    if (rst) begin
      state      <= IDLE;
      intercepts <= 0;
    end else
      case (state)
        IDLE:
        if (start) begin
          {row, rd_valid, sum_valid, score_index} <= 0;
          scores <= intercepts;
          state  <= ADD;
        end else if (write_intercept)
          for (b = 0; b < 4 * CLASSES; b = b + 1)
            if (address[7:0] == b[7:0]) intercepts[8*b+:8] <= data;

        ADD: begin
          if (nodes_valid) row <= row + 1'b1;
          node_bits <= nodes;
          rd_valid  <= nodes_valid;
          rd_last   <= nodes_last;
          sum_valid <= rd_valid;
          sum_last  <= rd_last;
          for (c = 0; c < CLASSES; c = c + 1) begin
            for (b = 0; b < STRIDE; b = b + 1)
              sums[SUM_BITS*(c*STRIDE+b)+:SUM_BITS] <=
                  sum_byte_weights(node_bits[8*b+:8], weights[64*CLASSES*b+:64*CLASSES], c);
            if (sum_valid)
              scores[32*c+:32] <=
                  scores[32*c+:32] + sum_row(sums[SUM_BITS*STRIDE*c+:SUM_BITS*STRIDE]);
          end
          if (sum_valid && sum_last) state <= COMPARE;
        end

        COMPARE: begin
          if (score_index == 0 || score > best_score) begin
            best_class <= score_index;
            best_score <= score;
          end
          scores      <= rotated_scores;
          score_index <= at_last_class ? 8'd0 : score_index + 1'b1;
          if (at_last_class) state <= SEND_CLASS;
        end

        SEND_CLASS: if (reply_ready) state <= SEND_LOW;
        SEND_LOW: if (reply_ready) state <= SEND_HIGH;
        default:
        if (reply_ready) begin
          scores      <= rotated_scores;
          score_index <= score_index + 1'b1;
          state       <= at_last_class ? IDLE : SEND_LOW;
        end
      endcase
endmodule

`default_nettype wire
