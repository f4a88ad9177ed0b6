// Receives 8N1 characters. A phase accumulator times the bits, so any rate up to a quarter of the
// clock's works.
`default_nettype none

module uart_receiver #(
    parameter [23:0] PHASE_STEP = 24'h400000  // bits a cycle, times 2**24
) (
    input  wire       clk,
    input  wire       line,
    output reg  [7:0] data = 0,
    output reg        valid = 0,
    output reg        framing_error = 0
);
  generate
    if (PHASE_STEP == 0 || PHASE_STEP > 24'h400000)
      a_bit_must_last_4_cycles_or_more stop ();
  endgenerate

  // The start bit is detected half a cycle late on average, and the carry adds the same delay.
  localparam [23:0] FIRST_PHASE = 24'h800000 + PHASE_STEP;
  localparam [3:0] START_BIT = 10, STOP_BIT = 1;

  wire level;
  synchroniser #(.INITIAL(1'b1)) pin (.clk(clk), .in(line), .out(level));

  reg [23:0] phase = 0;
  reg [ 3:0] bit_count = 0;
  reg        last_level = 1;  // a line that stays low is one error, not a stream of characters

  wire        mid_bit;
  wire [23:0] next_phase;
  assign {mid_bit, next_phase} = {1'b0, phase} + {1'b0, PHASE_STEP};

  always @(posedge clk) begin
    last_level <= level;
    if (bit_count == 0) begin
      {valid, framing_error} <= 0;
      phase <= FIRST_PHASE;
      if (last_level && !level) bit_count <= START_BIT;
    end else begin
      phase <= next_phase;
      if (mid_bit) begin
        bit_count <= bit_count == START_BIT && level ? 4'd0 : bit_count - 1'b1;
        if (bit_count == STOP_BIT) begin
          valid         <= level;
          framing_error <= !level;
        end else data <= {level, data[7:1]};
      end
    end
  end
endmodule

`default_nettype wire
