// Sequences one record at 200 MHz: drains the delay lines, then injects a word and captures a
// sample in each cycle. Every condition is one register bit, and each high-fanout net has its own
// register.
`default_nettype none
`include "vendor.vh"

module boolean_sequencer #(
    parameter NODES = 8,         // in the network
    parameter WORDS = 1,         // to inject
    parameter WORD_BITS = 1,     // of word_index
    parameter SAMPLE_BITS = 1,   // of sample_index
    parameter CLEAR_CYCLES = 20  // for the longest delay line to drain
) (
    input  wire        fast_clk,
    input  wire        run,  // from the system clock: high until `finished` is synchronised
    input  wire [15:0] length,  // stable while `run` is high
    output reg         finished = 0,  // high until `run` falls

    output wire [WORD_BITS-1:0] word_index,
    input  wire [    NODES-1:0] word,

    output reg [NODES-1:0] inject = 0,
    `FANOUT(64) output reg enable = 0,

    `FANOUT(8) output reg store = 0,  // the synchronisers' output is sample `sample_index`
    `FANOUT(8) output reg [SAMPLE_BITS-1:0] sample_index = 0
);
  generate
    if (WORDS < 1 || WORDS > 4096 || WORDS > 1 << WORD_BITS)
      WORDS_must_be_1_to_4096_and_fit_WORD_BITS stop_1 ();
    if (CLEAR_CYCLES < 0 || CLEAR_CYCLES > 255) CLEAR_CYCLES_must_be_0_to_255 stop_2 ();
  endgenerate

  localparam STEP_BITS = WORD_BITS > SAMPLE_BITS ? WORD_BITS : SAMPLE_BITS;
  localparam [8:0] CLEAR = CLEAR_CYCLES[8:0];
  localparam [12:0] LAST_WORD = WORDS[12:0] - 1'b1;

  wire running;
  synchroniser start (.clk(fast_clk), .in(run), .out(running));

  // Down-counters, whose top bit is set on underflow.
  reg [8:0] clear_count = 0;
  reg [12:0] word_count = 0;
  reg [16:0] sample_count = 0;
  reg [STEP_BITS-1:0] step = 0;
  wire cleared = clear_count[8], words_done = word_count[12], samples_done = sample_count[16];
  wire stepping = running && cleared && !samples_done;
  assign word_index = step[WORD_BITS-1:0];

  // A step's word is addressed 1 cycle later, read after 2, registered after 3, injected after 4,
  // sampled after 5 and synchronised after 6.
  reg [5:1] step_valid = 0;
  reg [2:1] word_valid = 0;
  `FANOUT(64) reg inject_enable = 0;
  reg [NODES-1:0] word_reg = 0;
  reg [SAMPLE_BITS-1:0] capture_count = 0;

  always @(posedge fast_clk) begin
    if (!running) begin
      clear_count   <= CLEAR;
      word_count    <= LAST_WORD;
      sample_count  <= {1'b0, length - 1'b1};
      step          <= 0;
      capture_count <= 0;
    end else begin
      if (!cleared) clear_count <= clear_count - 1'b1;
      if (stepping) begin
        sample_count <= sample_count - 1'b1;
        step         <= step + 1'b1;
        if (!words_done) word_count <= word_count - 1'b1;
      end
      if (step_valid[5]) capture_count <= capture_count + 1'b1;
    end

    step_valid    <= {step_valid[4:1], stepping};
    word_valid    <= {word_valid[1], stepping && !words_done};
    inject_enable <= word_valid[2];
    word_reg      <= word;
    inject        <= inject_enable ? word_reg : {NODES{1'b0}};
    enable        <= step_valid[3];
    store         <= step_valid[5];
    sample_index  <= capture_count;
    finished      <= running && (finished || (store && !step_valid[5]));
  end
endmodule

`default_nettype wire
