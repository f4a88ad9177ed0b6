// Sends 8N1 characters, back to back.
`default_nettype none

module uart_transmitter #(
    parameter [23:0] PHASE_STEP = 24'h400000  // bits a cycle, times 2**24
) (
    input  wire       clk,
    input  wire [7:0] data,
    input  wire       valid,
    output wire       ready,
    output reg        line = 1
);
  generate
    if (PHASE_STEP == 0) PHASE_STEP_must_be_positive stop ();
  endgenerate

  reg [23:0] phase = 0;
  reg [ 8:0] shift_register = 0;  // data bits under the stop bit

  wire        end_of_bit;
  wire [23:0] next_phase;
  assign {end_of_bit, next_phase} = {1'b0, phase} + {1'b0, PHASE_STEP};
  assign ready = end_of_bit && shift_register == 0;

  always @(posedge clk) begin
    phase <= next_phase;
    if (ready) begin
      line           <= !valid;  // the start bit, or idle
      shift_register <= valid ? {1'b1, data} : 9'd0;
    end else if (end_of_bit) begin
      line           <= shift_register[0];
      shift_register <= shift_register >> 1;
    end
  end
endmodule

`default_nettype wire
