// A heartbeat on LED 0, and a pulse stretcher for the event on each other LED.
`default_nettype none

module status_leds #(
    parameter HOLD_BITS = 21  // an LED stays on for one or two periods of 2**HOLD_BITS cycles
) (
    input  wire       clk,
    input  wire [7:1] events,
    output wire [7:0] leds
);
  generate
    if (HOLD_BITS < 1) HOLD_BITS_must_be_positive stop ();
  endgenerate

  reg [HOLD_BITS+3:0] cycle_count = 0;
  reg [7:1] current_events = 0, previous_events = 0;

  wire end_of_period = &cycle_count[HOLD_BITS-1:0];
  assign leds = {current_events | previous_events, cycle_count[HOLD_BITS+3]};

  always @(posedge clk) begin
    cycle_count    <= cycle_count + 1'b1;
    current_events <= end_of_period ? events : current_events | events;
    if (end_of_period) previous_events <= current_events;
  end
endmodule

`default_nettype wire
