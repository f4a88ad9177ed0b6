// The Boolean reservoir: an unclocked network between two double-buffered RAMs at 200 MHz.
// docs/gateware.md describes the ports.
`default_nettype none
`include "clog2.vh"

module boolean_core #(
    parameter NODES = 2,  // in the network
    parameter K = 1,  // links into each node
    parameter LOADABLE = 0,  // 1 takes the tables from registers
    parameter [16*NODES*K-1:0] SOURCES = 0,  // the node that each link comes from
    parameter [8*NODES*K-1:0] DELAY_PAIRS = 0,  // the inverter pairs in each link
    parameter [16*NODES-1:0] TABLES = 0,  // each node's truth table
    parameter WORDS = 1,  // in a payload, one for each 5 ns
    parameter SAMPLES = 2,  // in the longest record
    parameter CLEAR_CYCLES = 20,  // of 5 ns, for the longest delay line to drain
    parameter CLASSES = 0,  // 0 omits the readout
    parameter READOUT_SAMPLES = 0,  // the first samples of a record, which the readout uses
    parameter READOUT_STRIDE = 1  // bytes of the record that the readout takes in a cycle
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
    if (WORDS < 1 || WORDS * ((NODES + 7) / 8) > 4096)
      a_payload_must_be_1_to_4096_bytes stop_1 ();
    if (SAMPLES < 1 || SAMPLES > 65535) SAMPLES_must_be_1_to_65535 stop_2 ();
    if (CLASSES > 0 && (READOUT_SAMPLES < 1 || READOUT_SAMPLES > SAMPLES))
      READOUT_SAMPLES_must_be_1_to_SAMPLES stop_3 ();
  endgenerate

  localparam WORD_BYTES = (NODES + 7) / 8;
  localparam PAYLOAD_BYTES = WORDS * WORD_BYTES;
  localparam WORD_BITS = WORDS > 1 ? `CLOG2(WORDS) : 1;
  localparam STORED_SAMPLES = SAMPLES > 1 ? SAMPLES : 2;
  localparam SAMPLE_BITS = `CLOG2(STORED_SAMPLES);
  localparam READOUT_BYTES = READOUT_SAMPLES * WORD_BYTES;
  localparam READOUT_ROWS = READOUT_BYTES / READOUT_STRIDE;

  assign payload_bytes = PAYLOAD_BYTES[12:0];
  assign double_buffered = 1;
  wire unused = &{clear, shift, operand};  // every acquire starts from a cleared network

  // ---- Configuration

  localparam [7:0] RESERVOIR = 1, INTERCEPTS = 2, WEIGHTS = 3;
  wire signed [31:0] section_bytes = section == RESERVOIR && LOADABLE ? 2 * NODES
      : section == INTERCEPTS ? 4 * CLASSES : section == WEIGHTS ? 8 * READOUT_BYTES * CLASSES : 0;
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

  // ---- Acquisition

  wire fast_clk, locked, locked_sync, finished, finished_sync, clearing_weights;
  pll_200mhz sample_clock (.clk_50mhz(clk), .clk_200mhz(fast_clk), .locked(locked));
  synchroniser #(.WIDTH(2)) from_fast (
      .clk(clk), .in({locked, finished}), .out({locked_sync, finished_sync})
  );

  // A four-phase handshake. It aborts if the PLL loses lock, so that check can report the fault.
  reg run = 0;
  always @(posedge clk) run <= (acquire || run) && !finished_sync && locked_sync && !rst;
  assign busy = run || (finished_sync && locked_sync) || clearing_weights;
  assign clock_lost = (acquire || run) && !locked_sync;

  wire [NODES-1:0] word, inject, states, sample;
  wire [WORD_BITS-1:0] word_index;
  wire [SAMPLE_BITS-1:0] sample_index;
  wire enable, capture_write;

  boolean_inputs #(.NODES(NODES), .WORD_BITS(WORD_BITS)) inputs (
      .clk(clk), .write(payload_write), .first(address[11:0] == 0), .data(data), .acquire(acquire),
      .fast_clk(fast_clk), .word_index(word_index), .word(word)
  );
  boolean_sequencer #(
      .NODES(NODES), .WORDS(WORDS), .WORD_BITS(WORD_BITS), .SAMPLE_BITS(SAMPLE_BITS),
      .CLEAR_CYCLES(CLEAR_CYCLES)
  ) sequencer (
      .fast_clk(fast_clk), .run(run), .length(length), .finished(finished),
      .word_index(word_index), .word(word), .inject(inject), .enable(enable),
      .store(capture_write), .sample_index(sample_index)
  );
  boolean_network #(
      .NODES(NODES), .K(K), .LOADABLE(LOADABLE),
      .SOURCES(SOURCES), .DELAY_PAIRS(DELAY_PAIRS), .TABLES(TABLES)
  ) network (
      .loaded_tables(tables), .inject(inject), .enable(enable), .states(states)
  );
  synchroniser #(.WIDTH(NODES)) sampler (.clk(fast_clk), .in(states), .out(sample));

  // ---- Replies

  localparam [15:0] READOUT_LENGTH = READOUT_SAMPLES[15:0];
  wire [8*READOUT_STRIDE-1:0] record_data;
  wire record_valid, record_last, predicting;

  boolean_records #(.NODES(NODES), .SAMPLES(STORED_SAMPLES), .STRIDE(READOUT_STRIDE)) records (
      .fast_clk(fast_clk), .store(capture_write), .sample_index(sample_index), .sample(sample),
      .clk(clk), .rst(rst), .acquire(acquire), .start(send || predict), .wide(predict),
      .samples(predict && length > READOUT_LENGTH ? READOUT_LENGTH : length),
      .data(record_data), .valid(record_valid), .last(record_last),
      .ready(predicting || reply_ready)
  );

  wire [7:0] result_data;
  wire result_valid, result_last;
  assign reply_data = predicting ? result_data : record_data[7:0];
  assign reply_valid = predicting ? result_valid : record_valid;
  assign reply_last = predicting ? result_last : record_last;

  generate
    if (CLASSES > 0) begin : on_chip
      reg predict_selected = 0;
      always @(posedge clk) if (send || predict) predict_selected <= predict;
      assign predicting = predict_selected;

      boolean_readout #(
          .CLASSES(CLASSES), .STRIDE(READOUT_STRIDE), .ROWS(READOUT_ROWS > 1 ? READOUT_ROWS : 2)
      ) readout (
          .clk(clk), .rst(rst), .busy(clearing_weights),
          .write_intercept(config_write && section == INTERCEPTS),
          .write_weight(config_write && section == WEIGHTS), .address(address), .data(data),
          .start(predict),
          .nodes(record_data), .nodes_valid(record_valid), .nodes_last(record_last),
          .reply_data(result_data), .reply_valid(result_valid), .reply_last(result_last),
          .reply_ready(reply_ready)
      );
    end else begin : off_chip
      assign {clearing_weights, predicting, result_data, result_valid, result_last} = 0;
      wire unused_write = config_write;
    end
  endgenerate
endmodule

`default_nettype wire
