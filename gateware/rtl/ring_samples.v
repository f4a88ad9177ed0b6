// The payload: stored a byte at a time, and read out at one sample every SLOTS cycles.
`default_nettype none
`include "clog2.vh"

module ring_samples #(
    parameter INPUTS = 1,  // words in a sample
    parameter STEPS = 2,   // in the longest block
    parameter SLOTS = 1    // cycles a step
) (
    input wire        clk,
    input wire        rst,
    input wire [15:0] length,

    input wire       write,
    input wire       first,  // of the payload
    input wire [7:0] data,

    input  wire                 start,
    output reg                  streaming,  // for SLOTS cycles a sample
    output reg                  valid,      // a cycle after the first of them
    output wire [16*INPUTS-1:0] sample
);
  generate
    if (INPUTS < 1 || SLOTS < 1) INPUTS_and_SLOTS_must_be_positive stop ();
  endgenerate

  localparam BYTES = 2 * INPUTS;
  localparam STEP_BITS = `CLOG2(STEPS), BYTE_BITS = `CLOG2(BYTES), SLOT_BITS = `CLOG2(SLOTS + 1);
  localparam [BYTE_BITS-1:0] LAST_BYTE = BYTES[BYTE_BITS-1:0] - 1'b1;
  localparam [SLOT_BITS-1:0] LAST_SLOT = SLOTS[SLOT_BITS-1:0] - 1'b1;

  reg [8*BYTES-9:0] shift_register;
  reg [BYTE_BITS-1:0] byte_index;
  reg [STEP_BITS-1:0] write_step, read_step;
  reg [SLOT_BITS-1:0] slot;

  wire [8*BYTES-1:0] assembled = {data, shift_register};
  wire end_of_sample = byte_index == LAST_BYTE;
  wire read = streaming && slot == 0;
  wire [15:0] last_step = length - 1'b1;
  wire unused = &{assembled, last_step};

  ram #(.WIDTH(8 * BYTES), .DEPTH(STEPS)) samples (
      .write_clk(clk), .write(write && end_of_sample), .write_address(write_step),
      .write_data(assembled),
      .read_clk(clk), .read(read), .read_address(read_step), .read_data(sample)
  );

  always @(posedge clk)
    if (rst) {byte_index, write_step, streaming, valid, read_step, slot} <= 0;
    else begin
      if (write) begin
        shift_register <= assembled[8*BYTES-1:8];
        byte_index     <= end_of_sample ? 0 : byte_index + 1'b1;
        if (first || end_of_sample) write_step <= first ? 0 : write_step + 1'b1;
      end

      valid <= read;
      if (start) begin
        streaming <= 1;
        read_step <= 0;
      end
      if (streaming) begin
        slot <= slot == LAST_SLOT ? 0 : slot + 1'b1;
        if (slot == LAST_SLOT) begin
          streaming <= read_step != last_step[STEP_BITS-1:0];
          read_step <= read_step + 1'b1;
        end
      end
    end
endmodule

`default_nettype wire
