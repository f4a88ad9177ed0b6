// The ring reservoir and its readout. An acquire runs a block at SLOTS cycles per step, and records
// its states and results. The samples come from the payload or, in closed loop, from the results.
// docs/gateware.md describes the ports.
`default_nettype none

module ring_core #(
    parameter NODES = 2,  // neurons in the ring
    parameter INPUTS = 1,  // words in a sample
    parameter OUTPUTS = 1,  // 0 omits the readout
    parameter BITS = 16,  // the top bits of a word that a neuron works on
    parameter SUM_BITS = 19,  // enough that a neuron's sum cannot overflow
    parameter SMOOTH = 0,  // 1 for the smooth activation, 0 to clip
    parameter STEPS = 2,  // in the longest block
    parameter SLOTS = 1,  // time slots per step: the neurons that share a multiplier
    parameter LOADABLE = 0,  // 1 takes the ring's weights from registers
    parameter [8*(4+(2+INPUTS)*NODES)-1:0] RING_WEIGHTS = 0  // the reservoir section, as built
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
    if (SLOTS < 1 || SLOTS > NODES) SLOTS_must_be_1_to_NODES stop_1 ();
    if (2 * INPUTS * STEPS > 4096) a_payload_must_be_at_most_4096_bytes stop_2 ();
    if (SMOOTH && SLOTS < 2) SMOOTH_needs_2_SLOTS_or_more stop_3 ();
  endgenerate

  localparam LANES = (NODES + SLOTS - 1) / SLOTS;
  localparam RING_BYTES = 4 + (2 + INPUTS) * NODES, SAMPLE_BYTES = 2 * INPUTS;
  localparam HAS_LOOP = OUTPUTS >= INPUTS, LOOP_BYTES = 16 * INPUTS;

  assign payload_bytes = length[12:0] * SAMPLE_BYTES[12:0];
  assign {double_buffered, clock_lost} = 0;

  localparam [7:0] RESERVOIR = 1, INTERCEPTS = 2, WEIGHTS = 3, LOOP = 4;
  wire [31:0] section_bytes = section == RESERVOIR && LOADABLE ? RING_BYTES
      : section == INTERCEPTS ? 4 * OUTPUTS : section == WEIGHTS ? 4 * OUTPUTS * NODES
      : section == LOOP && HAS_LOOP ? LOOP_BYTES : 0;
  assign config_exists = $signed({8'd0, address}) < $signed(section_bytes);  // it may always be 0

  // ---- The reservoir

  wire [8*RING_BYTES-1:0] ring_weights;
  generate
    if (LOADABLE) begin : loadable
      config_registers #(.BYTES(RING_BYTES), .RESET_VALUE(RING_WEIGHTS)) registers (
          .clk(clk), .rst(rst), .write(config_write && section == RESERVOIR),
          .address(address), .data(data), .contents(ring_weights)
      );
    end else begin : fixed
      assign ring_weights = RING_WEIGHTS;
    end
  endgenerate

  wire closed_loop, priming, payload_streaming, payload_valid, loop_streaming, loop_valid;
  wire [16*INPUTS-1:0] payload_sample, loop_sample;

  wire streaming = payload_streaming || loop_streaming, sample_valid = payload_valid || loop_valid;
  wire [16*INPUTS-1:0] sample = closed_loop ? loop_sample : payload_sample;
  wire [16*NODES-1:0] states;

  ring_samples #(.INPUTS(INPUTS), .STEPS(STEPS), .SLOTS(SLOTS)) samples (
      .clk(clk), .rst(rst), .length(length),
      .write(payload_write), .first(address[11:0] == 0), .data(data),
      .start(acquire && !closed_loop),
      .streaming(payload_streaming), .valid(payload_valid), .sample(payload_sample)
  );
  ring_reservoir #(
      .NODES(NODES), .INPUTS(INPUTS), .BITS(BITS), .SUM_BITS(SUM_BITS), .SMOOTH(SMOOTH)
  ) reservoir (
      .clk(clk), .clear(clear || rst), .weights(ring_weights),
      .shift(shift), .word(operand), .sample_valid(sample_valid), .sample(sample), .states(states)
  );

  // ---- LANES states per time slot, 3 + SMOOTH cycles after their sample was read

  reg [2+SMOOTH:0] valid_pipeline;
  reg [SLOTS-1:0] slot;
  wire lanes_valid = valid_pipeline[2+SMOOTH];
  wire [16*LANES-1:0] lanes;

  always @(posedge clk) begin
    valid_pipeline <= rst ? 0 : {valid_pipeline[1+SMOOTH:0], streaming};
    slot           <= lanes_valid && !slot[SLOTS-1] ? slot << 1 : 1;
  end

  ring_slot_mux #(.ROW_BITS(16 * NODES), .SLICE_BITS(16 * LANES), .SLOTS(SLOTS)) slot_mux (
      .row(states), .slot(slot), .slice(lanes)
  );

  wire [7:0] state_data, result_data;
  wire storing_states, state_valid, state_last, storing_results, result_valid, result_last;

  ring_record #(
      .ROW_BYTES(2 * LANES), .ROWS_PER_STEP(SLOTS), .STEP_BYTES(2 * NODES), .STEPS(STEPS)
  ) state_record (
      .clk(clk), .rst(rst), .length(length),
      .block_start(acquire), .store(lanes_valid && !priming), .row(lanes),
      .recording(storing_states),
      .start(send), .data(state_data), .valid(state_valid), .last(state_last), .ready(reply_ready)
  );

  assign busy = storing_states || storing_results;
  assign reply_data = result_valid ? result_data : state_data;
  assign reply_valid = result_valid || state_valid;
  assign reply_last = result_valid ? result_last : state_last;

  // ---- The readout

  genvar q;
  generate
    if (OUTPUTS > 0) begin : on_chip
      wire [32*OUTPUTS*NODES-1:0] weights;
      wire [32*OUTPUTS-1:0] intercepts, results;
      wire [OUTPUTS-1:0] results_valid;

      config_registers #(.BYTES(4 * OUTPUTS * NODES)) weight_registers (
          .clk(clk), .rst(rst), .write(config_write && section == WEIGHTS),
          .address(address), .data(data), .contents(weights)
      );
      config_registers #(.BYTES(4 * OUTPUTS)) intercept_registers (
          .clk(clk), .rst(rst), .write(config_write && section == INTERCEPTS),
          .address(address), .data(data), .contents(intercepts)
      );
      for (q = 0; q < OUTPUTS; q = q + 1) begin : outputs
        ring_readout #(.NODES(NODES), .LANES(LANES), .SLOTS(SLOTS)) readout (
            .clk(clk), .rst(rst),
            .weights(weights[32*NODES*q+:32*NODES]), .intercept(intercepts[32*q+:32]),
            .valid(lanes_valid), .slot(slot), .states(lanes),
            .result_valid(results_valid[q]), .result(results[32*q+:32])
        );
      end
      ring_record #(.ROW_BYTES(4 * OUTPUTS), .STEP_BYTES(4 * OUTPUTS), .STEPS(STEPS)) record (
          .clk(clk), .rst(rst), .length(length),
          .block_start(acquire), .store(&results_valid && !priming), .row(results),
          .recording(storing_results),
          .start(predict), .data(result_data), .valid(result_valid), .last(result_last),
          .ready(reply_ready)
      );
    end else begin : off_chip
      assign {storing_results, result_data, result_valid, result_last} = 0;
      wire unused = &{config_write, predict};
    end
  endgenerate

  // ---- The loop. Writing its section closes it, and writing a payload opens it.

  generate
    if (HAS_LOOP) begin : with_loop
      wire write = config_write && section == LOOP;
      wire [8*LOOP_BYTES-1:0] settings;

      reg closed_loop_reg;
      always @(posedge clk) closed_loop_reg <= !rst && !payload_write && (closed_loop_reg || write);
      assign closed_loop = closed_loop_reg;

      config_registers #(.BYTES(LOOP_BYTES)) registers (
          .clk(clk), .rst(rst), .write(write), .address(address), .data(data), .contents(settings)
      );
      ring_loop #(.INPUTS(INPUTS), .SLOTS(SLOTS)) loop (
          .clk(clk), .rst(rst), .length(length), .settings(settings),
          .results_valid(&on_chip.results_valid), .results(on_chip.results[32*INPUTS-1:0]),
          .start(acquire && closed_loop_reg), .priming(priming),
          .streaming(loop_streaming), .valid(loop_valid), .sample(loop_sample)
      );
    end else begin : without_loop
      assign {closed_loop, priming, loop_streaming, loop_valid, loop_sample} = 0;
    end
  endgenerate
endmodule

`default_nettype wire
