// The output FIFO. An entry is reserved when its sample is accepted, so the pipeline never stalls.
`default_nettype none

module export_queue #(
    parameter WIDTH = 32,  // of an entry
    parameter STAGES = 7   // cycles from a sample to its result
) (
    input wire clk,
    input wire rst,

    output reg  can_reserve,
    input  wire reserve,  // a sample was accepted in the previous cycle

    input wire             in_valid,
    input wire [WIDTH-1:0] in_data,

    output reg              out_valid,
    output reg  [WIDTH-1:0] out_data,
    input  wire             out_ready
);
  // Two more samples can be accepted after reserved_count reaches this. The capacity is 31.
  localparam [4:0] ALMOST_FULL_LEVEL = 28;

  generate
    if (STAGES + 3 >= ALMOST_FULL_LEVEL) STAGES_must_be_fewer_for_a_sample_in_every_cycle stop ();
  endgenerate

  (* no_rw_check *) reg [WIDTH-1:0] entries[0:31];
  reg [4:0] wr_ptr, rd_ptr, reserved_count;
  reg popped;

  wire not_empty = rd_ptr != wr_ptr;
  wire advance = out_ready || !out_valid;

  always @(posedge clk) begin
    if (in_valid) entries[wr_ptr] <= in_data;
    if (advance) out_data <= entries[rd_ptr];
  end

  always @(posedge clk)
    if (rst) {wr_ptr, rd_ptr, reserved_count, popped, can_reserve, out_valid} <= 0;
    else begin
      if (in_valid) wr_ptr <= wr_ptr + 1'b1;
      if (advance && not_empty) rd_ptr <= rd_ptr + 1'b1;
      if (advance) out_valid <= not_empty;

      popped         <= out_valid && out_ready;
      reserved_count <= reserved_count + {4'd0, reserve} - {4'd0, popped};
      can_reserve    <= reserved_count < ALMOST_FULL_LEVEL;
    end
endmodule

`default_nettype wire
