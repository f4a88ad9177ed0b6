// Selects one of SLOTS equal slices of a row. The last slice is padded with zeros.
`default_nettype none

module ring_slot_mux #(
    parameter ROW_BITS = 16,    // of the whole row
    parameter SLICE_BITS = 16,  // of one slice
    parameter SLOTS = 1         // slices in a row
) (
    input  wire [ ROW_BITS-1:0] row,
    input  wire [    SLOTS-1:0] slot,  // one-hot
    output reg  [SLICE_BITS-1:0] slice
);
  generate
    if (SLICE_BITS * SLOTS < ROW_BITS) SLICE_BITS_times_SLOTS_must_cover_ROW_BITS stop ();
  endgenerate

  reg [SLICE_BITS*SLOTS-1:0] padded;
  integer t;
  always @* begin
    padded = 0;
    padded[ROW_BITS-1:0] = row;
    slice = 0;
    for (t = 0; t < SLOTS; t = t + 1) if (slot[t]) slice = slice | padded[SLICE_BITS*t+:SLICE_BITS];
  end
endmodule

`default_nettype wire
