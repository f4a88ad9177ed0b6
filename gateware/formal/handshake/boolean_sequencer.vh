wire counting = running && !(cleared && samples_done);
wire [47:0] remaining = {!cleared, clear_count[7:0], !samples_done, sample_count[15:0]};

countdown properties (.fast_clk(fast_clk), .counting(counting), .remaining(remaining));
