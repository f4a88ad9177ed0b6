(* hierconn *) wire \sequencer.counting ;

handshake #(.FAST_CYCLES(12)) properties (
    .clk(clk), .fast_clk(fast_clk), .locked(locked), .acquire(acquire), .run(run),
    .counting(\sequencer.counting ), .finished_sync(finished_sync),
    .busy(busy), .clock_lost(clock_lost)
);
