// Streams one run's samples at 200 MHz, after the delay lines have drained: first the history from
// earlier blocks, then the payload, which is also written to the history RAM.
`default_nettype none
`include "clog2.vh"

module boolean_series_samples #(
    parameter INPUTS = 1,           // words in a sample
    parameter STEP_BITS = 1,        // of a step's index in a block
    parameter REPLAYED_STEPS = 64,  // the depth of the history RAM: a power of two
    parameter CLEAR_CYCLES = 20     // for the longest delay line to drain
) (
    input wire        clk,
    input wire        clear_history,
    input wire [15:0] length,
    input wire        acquire,
    input wire        write,
    input wire        first,    // this is a payload's first byte
    input wire [ 7:0] data,

    input  wire                 fast_clk,
    input  wire                 running,     // from a few cycles after an acquire
    output reg  [16*INPUTS-1:0] sample = 0,
    output wire                 valid,
    output wire                 is_new       // the sample is of the payload
);
  generate
    if (REPLAYED_STEPS < 2 || (REPLAYED_STEPS & (REPLAYED_STEPS - 1)) != 0)
      REPLAYED_STEPS_must_be_a_power_of_two stop_1 ();
    if (CLEAR_CYCLES < 0 || CLEAR_CYCLES > 255) CLEAR_CYCLES_must_be_0_to_255 stop_2 ();
  endgenerate

  localparam PTR_BITS = `CLOG2(REPLAYED_STEPS);
  localparam [PTR_BITS:0] FULL = REPLAYED_STEPS[PTR_BITS:0];
  localparam [8:0] CLEAR = CLEAR_CYCLES[8:0];

  // ---- The parameters of a run, which are stable from its acquire until its end

  reg [PTR_BITS:0] history_count = 0, last_replay = 0;
  reg [PTR_BITS-1:0] history_wr_ptr = 0, first_rd_ptr = 0, first_wr_ptr = 0;
  reg [STEP_BITS:0] last_step = 0;
  wire [15:0] total_count = {{15 - PTR_BITS{1'b0}}, history_count} + length;

  always @(posedge clk)
    if (clear_history) history_count <= 0;
    else if (acquire) begin
      last_replay    <= history_count - 1'b1;
      last_step      <= length[STEP_BITS:0] - 1'b1;
      first_rd_ptr   <= history_wr_ptr - history_count[PTR_BITS-1:0];
      first_wr_ptr   <= history_wr_ptr;
      history_wr_ptr <= history_wr_ptr + length[PTR_BITS-1:0];
      history_count  <= |total_count[15:PTR_BITS] ? FULL : total_count[PTR_BITS:0];
    end

  // ---- Streaming

  // Down-counters, whose top bit is set on underflow.
  reg [8:0] clear_count = 0;
  reg [PTR_BITS:0] replay_count = 0;
  reg [STEP_BITS:0] step_count = 0;
  reg [PTR_BITS-1:0] replay_ptr = 0, rd_ptr = 0, wr_ptr = 0;
  reg [STEP_BITS-1:0] step = 0;
  wire cleared = clear_count[8], replays_done = replay_count[PTR_BITS];
  wire replaying = running && cleared && !replays_done;
  wire stepping = running && cleared && replays_done && !step_count[STEP_BITS];

  // A sample is addressed 1 cycle later, read after 2, registered after 3 and selected after 4.
  reg [4:1] valid_pipeline = 0, step_valid = 0;
  wire [16*INPUTS-1:0] new_word, history_word;
  reg [16*INPUTS-1:0] new_sample = 0, history_sample = 0;
  assign valid = valid_pipeline[4];
  assign is_new = step_valid[4];

  always @(posedge fast_clk) begin
    if (!running) begin
      clear_count  <= CLEAR;
      replay_count <= last_replay;
      step_count   <= last_step;
      replay_ptr   <= first_rd_ptr;
      wr_ptr       <= first_wr_ptr;
      step         <= 0;
    end else begin
      if (!cleared) clear_count <= clear_count - 1'b1;
      if (replaying) begin
        replay_count <= replay_count - 1'b1;
        replay_ptr   <= replay_ptr + 1'b1;
      end
      if (stepping) begin
        step_count <= step_count - 1'b1;
        step       <= step + 1'b1;
      end
      if (is_new) wr_ptr <= wr_ptr + 1'b1;
    end

    valid_pipeline <= {valid_pipeline[3:1], replaying || stepping};
    step_valid     <= {step_valid[3:1], stepping};
    rd_ptr         <= replay_ptr;
    new_sample     <= new_word;
    history_sample <= history_word;
    sample         <= step_valid[3] ? new_sample : history_sample;
  end

  boolean_inputs #(.NODES(16 * INPUTS), .WORD_BITS(STEP_BITS)) payload (
      .clk(clk), .write(write), .first(first), .data(data), .acquire(acquire),
      .fast_clk(fast_clk), .word_index(step), .word(new_word)
  );
  ram #(.WIDTH(16 * INPUTS), .DEPTH(REPLAYED_STEPS)) history (
      .write_clk(fast_clk), .write(is_new), .write_address(wr_ptr), .write_data(sample),
      .read_clk(fast_clk), .read(1'b1), .read_address(rd_ptr), .read_data(history_word)
  );
endmodule

`default_nettype wire
