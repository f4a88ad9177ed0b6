// The unclocked network: nodes joined by delay lines. Link j of node i is entry i * K + j.
`default_nettype none

module boolean_network #(
    parameter NODES = 2,                 // in the network
    parameter K = 1,                     // links into each node
    parameter LOADABLE = 0,              // 1 takes the tables from registers
    parameter [16*NODES*K-1:0] SOURCES = 0,  // the node that each link comes from
    parameter [8*NODES*K-1:0] DELAY_PAIRS = 0,  // the inverter pairs in each link
    parameter [16*NODES-1:0] TABLES = 0  // each node's truth table
) (
    input  wire [16*NODES-1:0] loaded_tables,
    input  wire [   NODES-1:0] inject,
    input  wire                enable,
    output wire [   NODES-1:0] states
);
  generate
    if (K < 1 || K > 4) K_must_be_1_to_4 stop ();
  endgenerate

  localparam [15:0] INPUT_0 = 16'hAAAA;

  wire state[0:NODES-1];

  genvar i, j;
  generate
    for (i = 0; i < NODES; i = i + 1) begin : site
      wire [3:0] link_outputs;
      for (j = 0; j < 4; j = j + 1) begin : link
        if (j < K) begin : used
          delay_line #(.PAIRS({24'd0, DELAY_PAIRS[8*(i*K+j)+:8]})) line (
              .in(state[{16'd0, SOURCES[16*(i*K+j)+:16]}]), .out(link_outputs[j])
          );
        end else begin : absent
          assign link_outputs[j] = 0;
        end
      end

      // A loadable table is a multiplexer over registers, and the node's LUT is then a buffer.
      wire [15:0] truth_table = loaded_tables[16*i+:16];
      boolean_node #(.TABLE(LOADABLE ? INPUT_0 : TABLES[16*i+:16])) node (
          .inputs(LOADABLE ? {3'b000, truth_table[link_outputs]} : link_outputs),
          .inject(inject[i]), .enable(enable), .state(state[i])
      );
      assign states[i] = state[i];
    end
  endgenerate
endmodule

`default_nettype wire
