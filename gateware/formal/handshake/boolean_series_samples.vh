wire counting = running && !cleared || replaying || stepping;
wire [47:0] remaining = {
  !cleared, clear_count[7:0], !replays_done, replay_count[PTR_BITS-1:0],
  !step_count[STEP_BITS], step_count[STEP_BITS-1:0]
};

countdown properties (.fast_clk(fast_clk), .counting(counting), .remaining(remaining));
