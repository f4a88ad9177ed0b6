// The FIFO drops, duplicates and reorders no byte, for any two clocks. Bytes are indexed as they
// are written and read. The solver chooses `tracked_index`.

reg [BITS:0] write_count = 0, read_count = 0;
wire [BITS:0] occupancy = write_count - read_count;
wire [BITS:0] tracked_index = $anyconst;
reg [7:0] tracked_byte = 0;

reg [3:0] skid_count = 0;                                    // stored since in_ready was last high
reg [2:0] writer_stall_cycles = 0, reader_stall_cycles = 0;  // consecutive

always @(posedge in_clk) begin
  write_count <= write_count + in_valid;
  if (in_valid && write_count == tracked_index) tracked_byte <= in_data;
  skid_count          <= (in_ready ? 0 : skid_count) + in_valid;
  writer_stall_cycles <= occupancy == 0 && !in_ready && !in_valid ? writer_stall_cycles + 1 : 0;
end

always @(posedge out_clk) begin
  read_count          <= read_count + (out_valid && out_ready);
  reader_stall_cycles <= occupancy != 0 && !out_valid ? reader_stall_cycles + 1 : 0;
end

reg was_full = 0;
always @(posedge in_clk) if (skid_count == 12) was_full <= 1;

always @* begin
  if (in_valid && !in_ready) assume (skid_count < 12);

  assert (occupancy <= 1 << BITS);
  if (out_valid) assert (occupancy != 0);
  if (out_valid && read_count == tracked_index) assert (out_data == tracked_byte);
  assert (reader_stall_cycles <= 4);
  assert (writer_stall_cycles <= 4);

  cover (was_full && in_ready);
end

`ifdef PROVE
// Each pointer has delayed copies in its synchroniser. No copy overtakes the previous stage.
(* hierconn *) wire [2*BITS-1:0] \to_out.stages , \to_in.stages ;
(* hierconn *) wire [BITS-1:0] \bytes.probe_address ;
(* hierconn *) wire [7:0] \bytes.probe_word ;

wire [BITS-1:0] wr_ptr_prev, wr_ptr_meta, rd_ptr_prev, rd_ptr_meta;
assign {wr_ptr_prev, wr_ptr_meta} = \to_out.stages ;
assign {rd_ptr_prev, rd_ptr_meta} = \to_in.stages ;

function [BITS-1:0] from_gray_code(input [BITS-1:0] gray);
  integer b;
  for (b = 0; b < BITS; b = b + 1) from_gray_code[b] = ^(gray >> b);
endfunction

// In this cyclic order of pointers, the address wraps at most once.
wire [6:0] wraps = {
  rd_ptr_sync > from_gray_code(rd_ptr_meta),
  from_gray_code(rd_ptr_meta) > from_gray_code(rd_ptr_prev),
  from_gray_code(rd_ptr_prev) > rd_ptr,
  rd_ptr > from_gray_code(wr_ptr_gray_sync),
  from_gray_code(wr_ptr_gray_sync) > from_gray_code(wr_ptr_meta),
  from_gray_code(wr_ptr_meta) > from_gray_code(wr_ptr_prev),
  from_gray_code(wr_ptr_prev) > wr_ptr
};
wire [BITS-1:0] writer_occupancy = wr_ptr - rd_ptr_sync;
wire [BITS:0] tracked_offset = tracked_index - read_count;

always @* begin
  assume (\bytes.probe_address == tracked_index[BITS-1:0]);

  assert (wr_ptr == write_count[BITS-1:0] && wr_ptr_gray == to_gray(wr_ptr));
  assert (rd_ptr == read_count[BITS-1:0] + out_valid && rd_ptr_gray == to_gray(rd_ptr));
  assert (wr_ptr_prev == wr_ptr_gray || wr_ptr_prev == to_gray(wr_ptr - 1'b1));
  assert (rd_ptr_prev == rd_ptr_gray || rd_ptr_prev == to_gray(rd_ptr - 1'b1));

  assert ($onehot0({wraps, wr_ptr >= rd_ptr_sync}));
  assert (skid_count <= 12 && writer_occupancy <= ALMOST_FULL_LEVEL + (in_ready ? 0 : skid_count));
  assert (occupancy >= out_valid && occupancy - out_valid < 1 << BITS);

  if (tracked_offset < occupancy && tracked_offset >= out_valid)
    assert (\bytes.probe_word == tracked_byte);

  if (!out_valid) begin
    if (reader_stall_cycles >= 1) assert (wr_ptr_prev != rd_ptr_gray);
    if (reader_stall_cycles >= 2) assert (wr_ptr_meta != rd_ptr_gray);
    if (reader_stall_cycles >= 3) assert (wr_ptr_gray_sync != rd_ptr_gray);
    assert (reader_stall_cycles < 4);
  end
  if (writer_stall_cycles >= 1) assert (occupancy == 0 && rd_ptr_prev == rd_ptr_gray);
  if (writer_stall_cycles >= 2) assert (rd_ptr_meta == rd_ptr_gray);
  if (writer_stall_cycles >= 3) assert (rd_ptr_gray_sync == rd_ptr_gray);
  if (writer_stall_cycles >= 4) assert (in_ready);
end
`else
// One trace is enough to reach a cover or refute a mutant, and fixed clocks shorten the search.
reg phase = 0;
always @($global_clock) phase <= !phase;
always @* assume (in_clk == phase && out_clk == !phase);
`endif
