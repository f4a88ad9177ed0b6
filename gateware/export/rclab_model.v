// A trained ring reservoir behind AXI4-Stream, with no multiplier. It takes a sample in every
// cycle, and outputs one result for each. datasheet.md gives the scaling.
`default_nettype none
`include "options.vh"

module rclab_model (
    clk, rst,
    s_axis_tdata, s_axis_tvalid, s_axis_tready,
    m_axis_tdata, m_axis_tvalid, m_axis_tready
`ifdef RCLAB_MODEL_TLAST
    , s_axis_tlast, m_axis_tlast
`endif
);
  `include "numbers.vh"

  // Without these attributes, Vivado's block designs guess the reset's polarity from its name.
  (* X_INTERFACE_INFO = "xilinx.com:signal:clock:1.0 clk CLK" *)
  (* X_INTERFACE_PARAMETER = "ASSOCIATED_BUSIF s_axis:m_axis, ASSOCIATED_RESET rst" *)
  input wire clk;
  (* X_INTERFACE_INFO = "xilinx.com:signal:reset:1.0 rst RST" *)
  (* X_INTERFACE_PARAMETER = "POLARITY ACTIVE_HIGH" *)
  input wire rst;  // synchronous: clears the state and discards pending results

  input wire [16*INPUTS-1:0] s_axis_tdata;  // signed words, the first input lowest
  input wire s_axis_tvalid;
  output wire s_axis_tready;

  output wire [32*OUTPUTS-1:0] m_axis_tdata;  // signed words, the first output lowest
  output wire m_axis_tvalid;
  input wire m_axis_tready;

`ifdef RCLAB_MODEL_TLAST
  input wire s_axis_tlast;  // passed on with the sample's result; it does not reset the ring
  output wire m_axis_tlast;
`endif

  // The pipeline never stalls. A sample is accepted only if a FIFO entry can be reserved for its
  // result, and a bit of `valid` tracks it through the stages.
  localparam FEATURES = NODES + INPUTS * TAPS, STAGES = 6 + SUBTREE_LEVELS + TOP_LEVELS;

  reg [STAGES-1:0] valid;
  reg [16*INPUTS-1:0] sample;
  always @(posedge clk) begin
    valid  <= rst ? 0 : {valid[STAGES-2:0], s_axis_tvalid && s_axis_tready};
    sample <= s_axis_tdata;
  end

  // ---- The readout's features: the states, then the latest samples

  wire [16*FEATURES-1:0] latest;
  reg  [16*FEATURES-1:0] features;  // a copy, so that the ring's own wires stay short
  always @(posedge clk) features <= latest;

  generate
    if (NODES > 0) begin : with_ring
      export_ring #(
          .NODES(NODES), .INPUTS(INPUTS), .BITS(BITS), .SUM_BITS(SUM_BITS), .SMOOTH(SMOOTH),
          .R(R), .V(V), .BIASES(BIASES), .CONNECTIONS(CONNECTIONS), .SIGNS(SIGNS)
      ) ring (
          .clk(clk), .rst(rst), .sample_valid(valid[0]), .sample(sample),
          .states(latest[0+:16*NODES])
      );
    end else begin : without_ring
      wire unused = &{BITS[0], SUM_BITS[0], SMOOTH[0], R, V, BIASES[0], CONNECTIONS[0], SIGNS[0]};
    end
    if (TAPS > 0) begin : with_taps
      export_taps #(.WIDTH(16 * INPUTS), .TAPS(TAPS)) taps (
          .clk(clk), .rst(rst), .sample_valid(valid[0]), .sample(sample),
          .delay_taps(latest[16*NODES+:16*INPUTS*TAPS])
      );
    end
  endgenerate

  // ---- The readout: an adder tree for each output

  // The trees' tables can exceed the 65,536 bits that Verilog guarantees for a vector. So each tree
  // is split into subtrees, and constant functions return the tables one row at a time.
  localparam SUBTREES = 1 << TOP_LEVELS, TOTAL_BITS = 46;

  function [(28<<SUBTREE_LEVELS)-1:0] get_terms(input integer subtree_index);
    case (subtree_index)
      `include "get_terms.vh"
      default: get_terms = 0;
    endcase
  endfunction

  function [(20<<SUBTREE_LEVELS)-1:0] get_subtree_adders(input integer subtree_index);
    case (subtree_index)
      `include "get_subtree_adders.vh"
      default: get_subtree_adders = 0;
    endcase
  endfunction

  function [(20<<TOP_LEVELS)-1:0] get_top_adders(input integer output_index);
    case (output_index)
      `include "get_top_adders.vh"
      default: get_top_adders = 0;
    endcase
  endfunction

  wire [32*OUTPUTS-1:0] results;

  genvar q, s;
  generate
    for (q = 0; q < OUTPUTS; q = q + 1) begin : outputs
      wire [TOTAL_BITS*SUBTREES-1:0] partial_sums;

      for (s = 0; s < SUBTREES; s = s + 1) begin : subtrees
        export_subtree #(
            .TOTAL_BITS(TOTAL_BITS), .FEATURES(FEATURES), .LEVELS(SUBTREE_LEVELS),
            .TERMS(get_terms(SUBTREES * q + s)), .ADDERS(get_subtree_adders(SUBTREES * q + s))
        ) subtree (
            .clk(clk), .features(features), .sum(partial_sums[TOTAL_BITS*s+:TOTAL_BITS])
        );
      end

      export_readout #(
          .TOTAL_BITS(TOTAL_BITS), .LEVELS(TOP_LEVELS), .INTERCEPT(INTERCEPTS[32*q+:32]),
          .ADDERS(get_top_adders(q))
      ) readout (
          .clk(clk), .partial_sums(partial_sums), .result(results[32*q+:32])
      );
    end
  endgenerate

  // ---- The output queue

`ifdef RCLAB_MODEL_TLAST
  localparam QUEUE_BITS = 32 * OUTPUTS + 1;
  reg [STAGES-1:0] last;
  always @(posedge clk) last <= {last[STAGES-2:0], s_axis_tlast};

  wire [QUEUE_BITS-1:0] queue_in = {last[STAGES-1], results};
  wire [QUEUE_BITS-1:0] queue_out;
  assign {m_axis_tlast, m_axis_tdata} = queue_out;
`else
  localparam QUEUE_BITS = 32 * OUTPUTS;
  wire [QUEUE_BITS-1:0] queue_in = results;
  wire [QUEUE_BITS-1:0] queue_out;
  assign m_axis_tdata = queue_out;
`endif

  wire queue_ready, queue_valid;
  export_queue #(.WIDTH(QUEUE_BITS), .STAGES(STAGES)) queue (
      .clk(clk), .rst(rst), .can_reserve(queue_ready), .reserve(valid[0]),
      .in_valid(valid[STAGES-1]), .in_data(queue_in),
      .out_valid(queue_valid), .out_data(queue_out), .out_ready(m_axis_tready)
  );

  // AXI4-Stream allows no transfer during a reset, which includes the time before its first edge.
  assign s_axis_tready = queue_ready && !rst;
  assign m_axis_tvalid = queue_valid && !rst;
endmodule

`ifdef RCLAB_MODEL_TLAST
`undef RCLAB_MODEL_TLAST
`endif
`default_nettype wire
