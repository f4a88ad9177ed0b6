// Checks the core against the software model's results in tb/vectors.hex, and prints PASS or FAIL.
// The vectors are applied twice, with a reset between: at full rate, then under random stalls.
// Before that, a reset interrupts them while the pipeline is full.
`default_nettype none
`include "options.vh"

module rclab_model_tb;
  `include "numbers.vh"

  localparam IN_BITS = 16 * INPUTS, OUT_BITS = 32 * OUTPUTS;

  reg [OUT_BITS+IN_BITS-1:0] vectors[0:STEPS-1];  // the result above its sample
  reg clk = 0, rst = 1, stalls = 0, s_valid = 0, m_ready = 0;
  reg [IN_BITS-1:0] s_data = 0;
  wire s_ready, m_valid;
  wire [OUT_BITS-1:0] m_data;

`ifdef RCLAB_MODEL_TLAST
  localparam PACKET_STEPS = 7;
  reg  s_last = 0;
  wire m_last;
`endif

  rclab_model core (
`ifdef RCLAB_MODEL_TLAST
      .s_axis_tlast(s_last), .m_axis_tlast(m_last),
`endif
      .clk(clk), .rst(rst),
      .s_axis_tdata(s_data), .s_axis_tvalid(s_valid), .s_axis_tready(s_ready),
      .m_axis_tdata(m_data), .m_axis_tvalid(m_valid), .m_axis_tready(m_ready)
  );

  initial $readmemh("tb/vectors.hex", vectors);
  always #5 clk = !clk;

  integer sent = 0, checked = 0, cycle = 0, first_cycle = 0, seed = 1;
  reg [31:0] random_bits;
  reg [OUT_BITS-1:0] expected;

  task fail(input [8*40-1:0] reason);
    begin
      $display("FAIL: %0s, at step %0d", reason, checked);
`ifdef __ICARUS__
      $fatal;  // sets the exit status, but is not Verilog-2001
`else
      $stop;
`endif
    end
  endtask

  always @(posedge clk) begin
    cycle = cycle + 1;
    random_bits  = $random(seed);
    if (cycle > 20 * STEPS) fail("timeout");

    if (rst) begin
      if ({m_valid, s_ready} !== 2'b00) fail("tvalid or tready during a reset");
      sent = 0;
      checked = 0;
      {rst, s_valid} <= 0;
    end else begin
      if (s_valid && s_ready) begin
        if (sent == 0) first_cycle = cycle;
        sent = sent + 1;
      end
      if (!s_valid || s_ready) begin
        s_valid <= sent < STEPS && (!stalls || random_bits[1:0] != 0);
        s_data  <= vectors[sent%STEPS][0+:IN_BITS];
`ifdef RCLAB_MODEL_TLAST
        s_last <= (sent + 1) % PACKET_STEPS == 0;
`endif
      end
      // The pause fills the queue.
      m_ready <= !stalls || (random_bits[3:2] != 0 && cycle % 256 < 192);

      if (m_valid && m_ready) begin
        expected = vectors[checked][IN_BITS+:OUT_BITS];
        if (^expected === 1'bx) fail("tb/vectors.hex was not read");
        if (m_data !== expected) fail("result mismatch");
        if (!stalls && cycle != first_cycle + LATENCY + checked) fail("latency mismatch");
        checked = checked + 1;
`ifdef RCLAB_MODEL_TLAST
        if (m_last !== (checked % PACKET_STEPS == 0)) fail("tlast mismatch");
`endif
      end

      if (checked == STEPS && stalls) begin
        $display("PASS: %0d answers, at full rate and under stalls", STEPS);
        $finish;
      end else if (checked == STEPS) {rst, stalls} <= 2'b11;
      else if (cycle == 2 * LATENCY) rst <= 1;
    end
  end
endmodule

`ifdef RCLAB_MODEL_TLAST
`undef RCLAB_MODEL_TLAST
`endif
`default_nettype wire
