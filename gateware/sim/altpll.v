// A simulation model of Intel's PLL: clk[0] alone, in phase with the input. Times are in ps.
`default_nettype none

module altpll #(
    parameter inclk0_input_frequency = 20000,  // a period, despite its name
    parameter clk0_multiply_by = 1, clk0_divide_by = 1, clk0_duty_cycle = 50, clk0_phase_shift = "",
    parameter intended_device_family = "", lpm_type = "", operation_mode = "", pll_type = "",
    parameter compensate_clock = "", bandwidth_type = "", self_reset_on_loss_lock = "",
    parameter width_clock = 5, port_inclk0 = "", port_inclk1 = "", port_clk0 = "",
    parameter port_locked = "", port_areset = ""
) (
    input  wire [            1:0] inclk,
    output wire [width_clock-1:0] clk,
    output reg                    locked = 0
);
  localparam HALF_PERIOD = inclk0_input_frequency * clk0_divide_by / clk0_multiply_by / 2;

  reg output_clock = 0;
  assign clk = output_clock;
  wire enabled = bench.pll_enable;

  initial #(4 * inclk0_input_frequency) locked = 1;

  always begin
    wait (locked && enabled);
    @(posedge inclk[0]);
    while (locked && enabled) begin
      output_clock = 1;
      #HALF_PERIOD output_clock = 0;
      #HALF_PERIOD;
    end
  end
endmodule
