// One registered adder of a tree. Only the bits that its sum can set are built.
`default_nettype none

module export_adder #(
    parameter TOTAL_BITS = 46,  // of the operands and the sum
    // 1 to subtract (4 bits), the lowest bit that the sum can set (8), and the sum's width (8).
    parameter [19:0] ADDER = 0
) (
    /* verilator lint_off UNUSED */
    input  wire                  clk,
    input  wire [TOTAL_BITS-1:0] left,
    input  wire [TOTAL_BITS-1:0] right,
    /* verilator lint_on UNUSED */
    output wire [TOTAL_BITS-1:0] sum
);
  localparam SUBTRACTS = ADDER[16];
  localparam integer LOW = {24'd0, ADDER[15:8]}, WIDTH = {24'd0, ADDER[7:0]};

  generate
    if (WIDTH > 0) begin : present
      wire [WIDTH-1:0] a = left[LOW+:WIDTH], b = right[LOW+:WIDTH];
      reg  [WIDTH-1:0] result;
      always @(posedge clk) result <= SUBTRACTS ? a - b : a + b;
      assign sum = {{TOTAL_BITS - WIDTH{result[WIDTH-1]}}, result} << LOW;
    end else begin : absent
      assign sum = 0;
    end
  endgenerate
endmodule

`default_nettype wire
