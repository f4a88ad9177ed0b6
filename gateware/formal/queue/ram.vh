// Exposes one word to the lemmas of byte_fifo.vh.
wire [$clog2(DEPTH)-1:0] probe_address = $anyconst;
wire [WIDTH-1:0] probe_word = words[probe_address];
