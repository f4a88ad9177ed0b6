// One neuron: its neighbour times r, plus the signed input terms and a bias, through the
// activation. If SMOOTH and not STREAMING, the operands must be stable for a cycle before `step`.
`default_nettype none

module ring_neuron #(
    parameter BITS = 16,      // of a state
    parameter SUM_BITS = 19,  // enough that the sum cannot overflow
    parameter INPUTS = 1,     // words in a sample
    parameter SMOOTH = 0,     // 1 applies ring_smooth to the sum, and 0 clips it
    parameter STREAMING = 0   // 1 may step in every cycle, and cannot shift
) (
    input wire clk,
    input wire clear,
    input wire step,

    input wire            shift,
    input wire [BITS-1:0] shifted_in,

    input wire [        15:0] r,
    input wire [    BITS-1:0] bias,
    input wire [8*INPUTS-1:0] signs,  // a byte each: bit 0 connects the input, and bit 1 negates it

    input  wire [SUM_BITS*INPUTS-1:0] input_terms,  // each input times v
    input  wire [SUM_BITS*INPUTS-1:0] negated_input_terms,
    input  wire [           BITS-1:0] neighbour,
    output reg  [           BITS-1:0] state,
    output wire [               15:0] word  // the state, with zeros below it
);
  generate
    if (BITS < 2 || SUM_BITS <= BITS) SUM_BITS_must_exceed_BITS_of_2_or_more stop ();
  endgenerate

  wire [BITS+15:0] padded = {state, 16'd0};  // Verilog-2001 has no replication of 0 bits.
  wire unused_zeros = &padded[BITS-1:0];
  assign word = padded[BITS+:16];

  wire [SUM_BITS-1:0] recurrent_term;
  ring_multiply #(.BITS(BITS), .SUM_BITS(SUM_BITS)) recurrent_multiplier (
      .weight(r), .word(neighbour), .product(recurrent_term)
  );

  reg [SUM_BITS-1:0] sum;
  integer i;
  always @* begin
    sum = {{SUM_BITS - BITS{bias[BITS-1]}}, bias};
    for (i = 0; i < INPUTS; i = i + 1)
    sum = sum + (!signs[8*i] ? 0
        : signs[8*i+1] ? negated_input_terms[SUM_BITS*i+:SUM_BITS]
        : input_terms[SUM_BITS*i+:SUM_BITS]);
    sum = sum + recurrent_term;
  end

  wire negative, in_range;
  wire [BITS-2:0] low_bits;
  generate
    if (SMOOTH) begin : smoothed
      ring_smooth #(.BITS(BITS), .SUM_BITS(SUM_BITS), .COMBINATIONAL(STREAMING)) activation (
          .clk(clk), .sum(sum), .level({negative, low_bits})
      );
      assign in_range = 1;
    end else begin : clipped
      assign {negative, low_bits} = {sum[SUM_BITS-1], sum[BITS-2:0]};
      assign in_range = sum[SUM_BITS-1:BITS-1] == {SUM_BITS - BITS + 1{negative}};
    end
  endgenerate

  generate
    if (STREAMING) begin : streaming
      wire unused = &{shift, shifted_in};
      always @(posedge clk)
        if (clear) state <= 0;
        else if (step) state <= {negative, in_range ? low_bits : {BITS - 1{!negative}}};
    end else begin : shifting
      // Below the sign, a bit becomes that of the sum, that of shifted_in, 0 or 1. With two selects
      // for the whole word this is one 4-input table a bit, so shifting adds almost no cells.
      (* keep *) wire select_data, shift_or_set;
      assign select_data = !clear && (shift || in_range);
      assign shift_or_set = !clear && (shift || (!in_range && !negative));

      wire next_sign = !clear && (shift ? shifted_in[BITS-1] : negative);
      wire [BITS-2:0] next_low_bits = !select_data ? {BITS - 1{shift_or_set}}
          : shift_or_set ? shifted_in[BITS-2:0] : low_bits;

      always @(posedge clk) if (clear || shift || step) state <= {next_sign, next_low_bits};
    end
  endgenerate
endmodule

`default_nettype wire
