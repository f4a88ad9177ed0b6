(* hierconn *) wire \samples.counting ;

handshake #(.FAST_CYCLES(24)) properties (
    .clk(clk), .fast_clk(fast_clk), .locked(locked), .acquire(acquire), .run(run),
    .counting(\samples.counting ), .finished_sync(finished_sync),
    .busy(busy), .clock_lost(clock_lost)
);

always @* assume (length >= 1 && length <= STEPS);
