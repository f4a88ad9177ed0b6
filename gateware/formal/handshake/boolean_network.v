// The network's loops do not affect the handshake, so `states` is unconstrained.
`default_nettype none

module boolean_network #(
    parameter NODES = 2, K = 1, LOADABLE = 0, SOURCES = 0, DELAY_PAIRS = 0, TABLES = 0
) (
    input  wire [16*NODES-1:0] loaded_tables,
    input  wire [   NODES-1:0] inject,
    input  wire                enable,
    output wire [   NODES-1:0] states
);
  assign states = $anyseq;
endmodule
