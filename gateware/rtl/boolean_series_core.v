// The Boolean reservoir for series: one sample in, and one state and result out, every 5 ns. The
// network cannot stall, so an acquire clears it and replays the latest samples before the block.
// docs/gateware.md describes the ports.
`default_nettype none
`include "clog2.vh"

module boolean_series_core #(
    parameter NODES = 2,  // in the network
    parameter K = 1,  // links into each node
    parameter LOADABLE = 0,  // 1 takes the tables from registers
    parameter [16*NODES*K-1:0] SOURCES = 0,  // the node that each link comes from
    parameter [8*NODES*K-1:0] DELAY_PAIRS = 0,  // the inverter pairs in each link
    parameter [16*NODES-1:0] TABLES = 0,  // each node's truth table
    parameter [4*NODES-1:0] CHANNELS = 0,  // the input that each node's comparator reads
    parameter [16*NODES-1:0] THRESHOLDS = 0,  // each comparator's threshold
    parameter [2*NODES-1:0] SENSES = 0,  // 1 injects from the threshold up, -1 below it, 0 never
    parameter INPUTS = 1,  // words in a sample
    parameter OUTPUTS = 1,  // 0 omits the readout
    parameter WEIGHT_BITS = 12,  // of the readout
    parameter STEPS = 2,  // in the longest block
    parameter REPLAYED_STEPS = 64,  // the depth of the history RAM: a power of two
    parameter CLEAR_CYCLES = 20  // of 5 ns, for the longest delay line to drain
) (
    input wire clk,
    input wire rst,

    input  wire [15:0] length,
    output wire [12:0] payload_bytes,
    output wire        double_buffered,
    input  wire [23:0] address,
    input  wire [ 7:0] data,
    input  wire        payload_write,
    input  wire [ 7:0] section,
    output wire        config_exists,
    input  wire        config_write,

    input  wire acquire,
    input  wire clear,
    input  wire send,
    input  wire predict,
    output wire busy,

    input wire        shift,
    input wire [15:0] operand,

    output wire [7:0] reply_data,
    output wire       reply_valid,
    output wire       reply_last,
    input  wire       reply_ready,
    output wire       clock_lost
);
  generate
    if (STEPS < 2 || 2 * INPUTS * STEPS > 4096) a_payload_must_be_2_steps_to_4096_bytes stop ();
  endgenerate

  localparam STEP_BITS = `CLOG2(STEPS), SAMPLE_BYTES = 2 * INPUTS;

  assign payload_bytes = length[12:0] * SAMPLE_BYTES[12:0];
  assign double_buffered = 1;
  wire unused = &{shift, operand};  // the network has no state to set

  // ---- Configuration

  localparam [7:0] RESERVOIR = 1, INTERCEPTS = 2, WEIGHTS = 3;
  wire signed [31:0] section_bytes = section == RESERVOIR && LOADABLE ? 2 * NODES
      : section == INTERCEPTS ? 4 * OUTPUTS : section == WEIGHTS ? 4 * OUTPUTS * NODES : 0;
  assign config_exists = $signed({8'd0, address}) < section_bytes;

  wire [16*NODES-1:0] tables;
  generate
    if (LOADABLE) begin : loadable
      config_registers #(.BYTES(2 * NODES), .RESET_VALUE(TABLES)) registers (
          .clk(clk), .rst(rst), .write(config_write && section == RESERVOIR),
          .address(address), .data(data), .contents(tables)
      );
    end else begin : fixed
      assign tables = TABLES;
    end
  endgenerate

  // ---- Running a block

  wire fast_clk, locked, locked_sync, running, finished_sync, states_stored, results_stored;
  reg run = 0, finished = 0;
  pll_200mhz sample_clock (.clk_50mhz(clk), .clk_200mhz(fast_clk), .locked(locked));
  synchroniser to_fast (.clk(fast_clk), .in(run), .out(running));
  synchroniser #(.WIDTH(2)) from_fast (
      .clk(clk), .in({locked, finished}), .out({locked_sync, finished_sync})
  );

  // A four-phase handshake. It aborts if the PLL loses lock, so that check can report the fault.
  always @(posedge clk) run <= (acquire || run) && !finished_sync && locked_sync && !rst;
  always @(posedge fast_clk) finished <= running && states_stored && results_stored;
  assign busy = run || (finished_sync && locked_sync);
  assign clock_lost = (acquire || run) && !locked_sync;

  wire [16*INPUTS-1:0] sample;
  wire [NODES-1:0] inject, states, states_sync;
  wire sample_valid, sample_is_new, enable;

  boolean_series_samples #(
      .INPUTS(INPUTS), .STEP_BITS(STEP_BITS), .REPLAYED_STEPS(REPLAYED_STEPS),
      .CLEAR_CYCLES(CLEAR_CYCLES)
  ) samples (
      .clk(clk), .clear_history(clear || rst), .length(length), .acquire(acquire),
      .write(payload_write), .first(address[11:0] == 0), .data(data),
      .fast_clk(fast_clk), .running(running),
      .sample(sample), .valid(sample_valid), .is_new(sample_is_new)
  );
  boolean_series_comparators #(
      .NODES(NODES), .INPUTS(INPUTS), .CHANNELS(CHANNELS), .THRESHOLDS(THRESHOLDS), .SENSES(SENSES)
  ) comparators (
      .fast_clk(fast_clk), .sample(sample), .valid(sample_valid), .inject(inject), .enable(enable)
  );
  boolean_network #(
      .NODES(NODES), .K(K), .LOADABLE(LOADABLE),
      .SOURCES(SOURCES), .DELAY_PAIRS(DELAY_PAIRS), .TABLES(TABLES)
  ) network (
      .loaded_tables(tables), .inject(inject), .enable(enable), .states(states)
  );
  synchroniser #(.WIDTH(NODES)) sampler (.clk(fast_clk), .in(states), .out(states_sync));

  // A sample is injected 3 cycles later, and its state leaves the synchroniser after 5.
  reg [4:1] new_sample_pipeline = 0;
  always @(posedge fast_clk) new_sample_pipeline <= {new_sample_pipeline[3:1], sample_is_new};
  wire state_valid_next = new_sample_pipeline[4];

  // ---- Replies

  wire [7:0] state_data, result_data;
  wire state_valid, state_last, result_valid, result_last;

  boolean_series_record #(.WIDTH(NODES), .STEPS(STEPS)) state_record (
      .fast_clk(fast_clk), .running(running), .row_valid_next(state_valid_next), .row(states_sync),
      .done(states_stored),
      .clk(clk), .rst(rst), .acquire(acquire), .start(send), .length(length),
      .data(state_data), .valid(state_valid), .last(state_last), .ready(reply_ready)
  );

  assign reply_data = result_valid ? result_data : state_data;
  assign reply_valid = result_valid || state_valid;
  assign reply_last = result_valid ? result_last : state_last;

  genvar q;
  generate
    if (OUTPUTS > 0) begin : on_chip
      wire [32*OUTPUTS*NODES-1:0] weights;
      wire [32*OUTPUTS-1:0] intercepts, results;
      wire [OUTPUTS-1:0] result_valid_next;

      config_registers #(.BYTES(4 * OUTPUTS * NODES)) weight_registers (
          .clk(clk), .rst(rst), .write(config_write && section == WEIGHTS),
          .address(address), .data(data), .contents(weights)
      );
      config_registers #(.BYTES(4 * OUTPUTS)) intercept_registers (
          .clk(clk), .rst(rst), .write(config_write && section == INTERCEPTS),
          .address(address), .data(data), .contents(intercepts)
      );
      for (q = 0; q < OUTPUTS; q = q + 1) begin : outputs
        boolean_series_readout #(.NODES(NODES), .WEIGHT_BITS(WEIGHT_BITS)) readout (
            .fast_clk(fast_clk),
            .weights(weights[32*NODES*q+:32*NODES]), .intercept(intercepts[32*q+:32]),
            .state_valid_next(state_valid_next), .state(states_sync),
            .result_valid_next(result_valid_next[q]), .result(results[32*q+:32])
        );
      end
      boolean_series_record #(.WIDTH(32 * OUTPUTS), .STEPS(STEPS)) record (
          .fast_clk(fast_clk), .running(running), .row_valid_next(&result_valid_next),
          .row(results),
          .done(results_stored),
          .clk(clk), .rst(rst), .acquire(acquire), .start(predict), .length(length),
          .data(result_data), .valid(result_valid), .last(result_last), .ready(reply_ready)
      );
    end else begin : off_chip
      assign {result_data, result_valid, result_last} = 0;
      assign results_stored = 1;
      wire unused_commands = &{config_write, predict};
    end
  endgenerate
endmodule

`default_nettype wire
