// A synthesised data pad, except that `pin` outputs the drive enable.
`default_nettype none

module pad (
    input  wire enable,
    input  wire out,
    output wire in,
    output wire pin
);
  assign pin = enable;
  assign in  = $anyseq;
endmodule
