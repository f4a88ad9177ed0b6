// From any state, 4,096 NOPs return the FSM to waiting for a command, and it accepts them all. The
// FSM's registers have no initial values here, and no reset is assumed.
localparam NOP_COUNT = 4096, MAX_STALL_CYCLES = 257;

reg [12:0] nop_count = 0;
reg [8:0] stall_cycles = 0;  // cycles without backpressure since rx_ready was last high

always @(posedge clk) begin
  if (rx_valid && rx_ready && nop_count != NOP_COUNT) nop_count <= nop_count + 1;
  if (rx_ready) stall_cycles <= 0;
  else if (!busy && !replying && tx_ready) stall_cycles <= stall_cycles + 1;
end

always @* begin
  assume (rx_data == 0);

  if (nop_count == NOP_COUNT) assert (!mid_command);
  assert (stall_cycles <= MAX_STALL_CYCLES);

  cover (nop_count == NOP_COUNT - 1 && payload_write);  // the worst case needs every NOP
end

`ifdef PROVE
// Upper bounds on the NOPs and cycles that each state can still need.
function [8:0] count_range(input [7:0] from, input [7:0] to);  // inclusive, modulo 256
  count_range = {1'b0, to - from} + 1'b1;
endfunction

reg [12:0] nops_needed;
reg [8:0] cycles_needed;
always @* begin
  {nops_needed, cycles_needed} = 0;
  case (state)
    IDLE: ;
    RECEIVE: {nops_needed, cycles_needed} = {command == 0 ? 13'd0 : 13'd4096, 9'd257};
    PROGRAM: nops_needed = 4096 - address[11:0];
    IDENTIFY, CHECK: cycles_needed = count_range(index, last_report_index);
    OPERAND: nops_needed = count_range(index, 1);
    CONFIGURE_HEADER: nops_needed = count_range(index, 4);
    CONFIGURE, ECHO: nops_needed = count_range(1, count);
    CONFIGURE_NEXT: {nops_needed, cycles_needed} = {5'd0, count, 9'd1};
    ECHO_COUNT: nops_needed = 1;
    default: cycles_needed = 1;
  endcase

  assert (nop_count + nops_needed <= NOP_COUNT);
  assert (stall_cycles + cycles_needed <= MAX_STALL_CYCLES);
end
`else
// One trace is enough to reach a cover or refute a mutant. This one starts past a payload's end.
always @* begin
  assume (!rst && rx_valid && tx_ready && !busy && payload_bytes == 1);
  if (nop_count == 0 && stall_cycles == 0) assume (state == PROGRAM && address == 4096);
end
`endif
