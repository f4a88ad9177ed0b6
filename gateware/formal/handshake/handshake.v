// The handshake with the 200 MHz clock cannot hang, for any two clocks and any lock signal.
// After each change of `run` the fast side has FAST_CYCLES, beside those that count the record
// down, and then the slow side has 4. By then `run` has fallen or, if it was low, `busy` has.
`default_nettype none

module handshake #(
    parameter FAST_CYCLES = 12
) (
    input wire clk, fast_clk, locked,
    input wire acquire, run, counting, finished_sync, busy, clock_lost
);
  localparam SLOW_CYCLES = 4;

  reg clk_prev = 1, fast_clk_prev = 1, run_prev = 0, acquire_prev = 0, counting_prev = 0;
  wire clk_rises = clk && !clk_prev, fast_clk_rises = fast_clk && !fast_clk_prev;
  reg [4:0] fast_cycles = 0;
  reg [2:0] slow_cycles = 0, unlocked_cycles = 0;

  always @($global_clock) begin
    {clk_prev, fast_clk_prev, run_prev} <= {clk, fast_clk, run};
    {acquire_prev, counting_prev} <= {acquire, counting};

    if (run != run_prev) {fast_cycles, slow_cycles} <= 0;
    else if (fast_cycles < FAST_CYCLES)
      fast_cycles <= fast_cycles + (fast_clk_rises && !counting_prev);
    else if (slow_cycles < SLOW_CYCLES) slow_cycles <= slow_cycles + clk_rises;

    if (locked) unlocked_cycles <= 0;
    else if (unlocked_cycles < SLOW_CYCLES) unlocked_cycles <= unlocked_cycles + clk_rises;
  end

  reg was_aborted = 0, was_finished = 0;
  always @(posedge clk) begin
    if (run && clock_lost) was_aborted <= 1;
    if (was_aborted && run && finished_sync) was_finished <= 1;
  end

  always @* begin
    if (run && !run_prev) assert (acquire_prev);
    if (run == run_prev && slow_cycles == SLOW_CYCLES) assert (!busy);
    if (unlocked_cycles == SLOW_CYCLES) assert (!busy);  // the fast clock may have stopped

    cover (was_finished && !busy);
  end

`ifndef PROVE
  // One trace is enough to reach a cover or refute a mutant, and fixed clocks shorten the search.
  always @* assume (clk != clk_prev && fast_clk == clk);
`endif
endmodule
