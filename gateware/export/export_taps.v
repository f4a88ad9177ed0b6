// The latest samples, for a linear filter beside the ring. They shift when its states update.
`default_nettype none

module export_taps #(
    parameter WIDTH = 16,  // of a sample
    parameter TAPS = 1     // samples kept
) (
    input wire clk,
    input wire rst,

    input  wire                  sample_valid,  // 3 cycles later, the sample is in `delay_taps`
    input  wire [     WIDTH-1:0] sample,
    output reg  [WIDTH*TAPS-1:0] delay_taps  // the newest lowest
);
  reg [1:0] valid_pipeline;
  reg [WIDTH-1:0] sample_d1, sample_d2;

  wire [WIDTH*TAPS-1:0] shifted;
  generate
    if (TAPS > 1) begin : several_taps
      assign shifted = {delay_taps[0+:WIDTH*(TAPS-1)], sample_d2};
    end else begin : one_tap
      assign shifted = sample_d2;
    end
  endgenerate

  always @(posedge clk) begin
    {sample_d2, sample_d1} <= {sample_d1, sample};
    valid_pipeline <= rst ? 2'b00 : {valid_pipeline[0], sample_valid};
    if (rst) delay_taps <= 0;
    else if (valid_pipeline[1]) delay_taps <= shifted;
  end
endmodule

`default_nettype wire
