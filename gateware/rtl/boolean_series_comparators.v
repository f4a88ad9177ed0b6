// Turns a sample into a bit for each node, in three cycles. Each hexadecimal digit of an input is
// first compared with all 16 values, so that a node needs only two look-up tables of its own.
`default_nettype none
`include "vendor.vh"

module boolean_series_comparators #(
    parameter NODES = 2,                      // in the network
    parameter INPUTS = 1,                     // words in a sample
    parameter [4*NODES-1:0] CHANNELS = 0,     // the input that each node compares
    parameter [16*NODES-1:0] THRESHOLDS = 0,  // signed, like the inputs
    parameter [2*NODES-1:0] SENSES = 0        // 1 injects from the threshold up, -1 below, 0 never
) (
    input wire                 fast_clk,
    input wire [16*INPUTS-1:0] sample,
    input wire                 valid,

    output reg [NODES-1:0] inject = 0,
    `FANOUT(64) output reg enable = 0  // `inject` is that of a valid sample
);
  generate
    if (INPUTS < 1 || INPUTS > 16) INPUTS_must_be_1_to_16 stop ();
  endgenerate

  // Inverting the sign bit converts signed order to unsigned order.
  localparam [15:0] OFFSET = 16'h8000;
  localparam [16*NODES-1:0] UNSIGNED_THRESHOLDS = THRESHOLDS ^ {NODES{OFFSET}};

  wire [NODES-1:0] next_bits;
  reg [NODES-1:0] bits = 0;
  reg valid_d1 = 0;
  `FANOUT(64) reg valid_d2 = 0;

  always @(posedge fast_clk) begin
    valid_d1 <= valid;
    bits     <= next_bits;
    valid_d2 <= valid_d1;
    inject   <= valid_d2 ? bits : {NODES{1'b0}};
    enable   <= valid_d2;
  end

  wire [16:0] thermometer_codes[0:4*INPUTS-1];

  genvar c, d, i;
  generate
    for (c = 0; c < INPUTS; c = c + 1) begin : channel
      wire [15:0] word = sample[16*c+:16] ^ OFFSET;
      for (d = 0; d < 4; d = d + 1) begin : digit
        // A thermometer code: bit v is set if the digit is at least v.
        `FANOUT(16) reg [16:0] digit_ge = 1;
        always @(posedge fast_clk) digit_ge <= ~(17'h1FFFE << word[4*d+:4]);
        assign thermometer_codes[4*c+d] = digit_ge;
      end
    end

    for (i = 0; i < NODES; i = i + 1) begin : node
      // For each digit: whether it is >=, and whether it is >, the threshold's digit.
      wire [3:0] digit_ge, digit_gt;
      for (d = 0; d < 4; d = d + 1) begin : compare
        assign {digit_gt[d], digit_ge[d]} =
            thermometer_codes[4*CHANNELS[4*i+:4]+d][{1'b0, UNSIGNED_THRESHOLDS[16*i+4*d+:4]}+:2];
      end
      wire unused = digit_gt[0];
      wire low_byte_ge = digit_gt[1] || (digit_ge[1] && digit_ge[0]);
      wire sample_ge = digit_gt[3] || (digit_ge[3] && (digit_gt[2] || (digit_ge[2]
          && low_byte_ge)));
      assign next_bits[i] = SENSES[2*i] && sample_ge != SENSES[2*i+1];
    end
  endgenerate
endmodule

`default_nettype wire
