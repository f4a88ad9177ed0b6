// A block's states or results: stored a row a cycle at 200 MHz, and sent a byte at a time.
`default_nettype none
`include "clog2.vh"
`include "vendor.vh"

module boolean_series_record #(
    parameter WIDTH = 8,  // bits in a row
    parameter STEPS = 2   // in the longest block
) (
    input  wire             fast_clk,
    input  wire             running,
    input  wire             row_valid_next,  // `row` is to be stored in the next cycle
    input  wire [WIDTH-1:0] row,
    output reg              done = 0,  // from the last row until `running` falls

    input wire        clk,
    input wire        rst,
    input wire        acquire,
    input wire [15:0] length,

    input  wire       start,
    output wire [7:0] data,
    output wire       valid,
    output wire       last,
    input  wire       ready
);
  generate
    if (WIDTH < 1) WIDTH_must_be_positive stop ();
  endgenerate

  reg [`CLOG2(STEPS)-1:0] row_count = 0;
  `FANOUT(8) reg [`CLOG2(STEPS)-1:0] row_index = 0;
  `FANOUT(8) reg store = 0;

  always @(posedge fast_clk) begin
    if (!running) row_count <= 0;
    else if (row_valid_next) row_count <= row_count + 1'b1;
    store     <= row_valid_next;
    row_index <= row_count;
    done      <= running && (done || (store && !row_valid_next));
  end

  boolean_records #(.NODES(WIDTH), .SAMPLES(STEPS)) rows (
      .fast_clk(fast_clk), .store(store), .sample_index(row_index), .sample(row),
      .clk(clk), .rst(rst), .acquire(acquire), .start(start), .wide(1'b0), .samples(length),
      .data(data), .valid(valid), .last(last), .ready(ready)
  );
endmodule

`default_nettype wire
