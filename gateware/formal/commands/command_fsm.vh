// The FSM drops no command. A reference model of docs/protocol.md monitors the ports, and each
// command must take effect exactly once before the next is accepted.

reg started = 0;
reg [7:0] opcode;          // the last command accepted
reg [12:0] operand_count;  // bytes accepted since the opcode
reg [12:0] payload_size;
reg [7:0] data_length;  // the number of bytes to configure or echo
reg [15:0] expected_word, expected_length;
reg [7:0] expected_section;
reg [23:0] expected_address;
reg pulsed, reply_pending, busy_prev;
reg [4:0] report_count;
reg [1:0] stall_cycles;  // consecutive cycles with no backpressure and no transfer

wire is_program = opcode == 8'h08, is_configure = opcode == 8'h43, is_echo = opcode == 8'h45;
wire is_length = opcode == 8'h4C, is_shift = opcode == 8'h53;
wire [12:0] operand_length = is_program ? payload_size : is_length || is_shift ? 2
    : is_configure ? 5 + data_length : is_echo ? 1 + data_length : 0;
wire [4:0] report_length = opcode == 8'h49 ? 23 : opcode == 8'h42 ? 8 : opcode == 8'h4B ? 24 : 0;
wire [4:0] expected_pulses = {
  opcode == 8'h01, opcode == 8'h02, opcode == 8'h10, opcode == 8'h50 && HAS_READOUT != 0, is_shift
};
wire [4:0] pulses = {acquire, send, clear, predict, shift};

wire operands_complete = operand_count == operand_length;
wire is_done = operands_complete && report_count == report_length && pulsed == |expected_pulses;
wire command_accepted = rx_valid && rx_ready && operands_complete;
wire operand_accepted = rx_valid && rx_ready && !operands_complete;
wire config_accepted = operand_accepted && is_configure && operand_count >= 5;
wire echo_accepted = operand_accepted && is_echo && operand_count >= 1;
wire tx_accepted = tx_valid && tx_ready;
wire report_accepted = tx_accepted && !reply_pending && !echo_accepted;
wire [15:0] next_word = {rx_data, expected_word[15:8]};

always @(posedge clk) begin
  started      <= 1;
  busy_prev    <= busy;
  stall_cycles <= !busy && !reply_pending && tx_ready && !rx_ready && !tx_valid
      ? stall_cycles + 1 : 0;

  if (|pulses) pulsed <= 1;
  if (report_accepted) report_count <= report_count + 1;
  if (tx_accepted && reply_last) reply_pending <= 0;
  if (send || predict) reply_pending <= 1;

  if (command_accepted) begin
    {opcode, payload_size} <= {rx_data, payload_bytes};
    {operand_count, data_length, pulsed, report_count} <= 0;
  end
  if (operand_accepted) begin
    operand_count <= operand_count + 1;
    expected_word <= next_word;
    if (is_length && operand_count == 1 && next_word >= 1 && next_word <= MAX_LENGTH)
      expected_length <= next_word;
    if (is_echo && operand_count == 0 || is_configure && operand_count == 4) data_length <= rx_data;
    if (operand_count == 0) expected_section <= rx_data;
    if (operand_count >= 1
        && operand_count <= 3) expected_address <= {rx_data, expected_address[23:8]};
    if (config_accepted && expected_address != 24'hFFFFFF) expected_address <= expected_address + 1;
  end

  if (rst) begin
    {opcode, operand_count, data_length, pulsed, report_count, reply_pending, stall_cycles} <= 0;
    expected_length <= MAX_LENGTH;
  end
end

always @* begin
  if (!started) assume (rst);
  assume (payload_bytes >= 1 && payload_bytes <= 4096);
  if (is_program && !operands_complete) assume (payload_bytes == payload_size);

  if (started && !rst) begin
    if (command_accepted) assert (is_done && length == expected_length);

    if (|pulses) assert (pulses == expected_pulses && operands_complete && !pulsed);
    if (shift) assert (operand == expected_word);
    if (acquire || send || clear || predict) assert (!busy_prev);
    if (send || clear || predict || shift || config_write) assert (!reply_pending);

    assert (payload_write == (operand_accepted && is_program));
    if (payload_write) assert (address == operand_count);
    assert (config_write == (config_accepted && config_exists));
    if (config_write) assert (section == expected_section && address == expected_address);

    if (reply_pending) assert (tx_valid == reply_valid && tx_data == reply_data);
    if (echo_accepted) assert (tx_accepted && !reply_pending && tx_data == rx_data);
    if (report_accepted) assert (report_count < report_length);

    assert (stall_cycles <= 2);
    cover (acquire && reply_pending && length == 2);  // the overlap of a double-buffered core
  end
end

`ifdef PROVE
// Invariants that relate the reference model to each state of the FSM.
wire [12:0] bytes_left = operand_length - operand_count;
wire [23:0] next_address = &address ? address : address + 1'b1;
wire [23:0] address_mask = ~(24'hFFFFFF >> 8 * (index - 1));  // a mask for the address

always @*
  if (started) begin
    assert (replying == reply_pending);
    if (state != IDLE) assert (command == opcode);
    if (state != IDLE && state != RECEIVE) assert (!pulsed);
    if (state != IDLE && state != RECEIVE && state != PROGRAM && state != ACQUIRE)
      assert (!replying);
    if (state != IDLE && state != IDENTIFY && state != CHECK) assert (report_count == 0);
    if (!set_length) assert (length == expected_length);
    if (is_program) assert (payload_size >= 1 && payload_size <= 4096);
    if (state != IDLE) assert (stall_cycles <= (state != RECEIVE));

    case (state)
      IDLE: begin
        assert (is_done);
      end
      RECEIVE: begin
        assert (operand_count == 0 && data_length == 0 && !pulsed);
      end
      PROGRAM: begin
        assert (is_program && address == operand_count && operand_count < operand_length);
      end
      ACQUIRE, SEND, RESET, PREDICT: begin
        assert (state == first_state && operands_complete && !busy_prev);
      end
      IDENTIFY, CHECK: begin
        assert (state == first_state && operands_complete && index == report_count
            && report_count < report_length);
      end
      OPERAND: begin
        assert (state == first_state && index == operand_count && index < 2);
        if (index == 1) assert (operand[15:8] == expected_word[15:8]);
      end
      USE_OPERAND: begin
        assert (first_state == OPERAND && operands_complete && operand == expected_word);
        if (set_length) assert (expected_length == (length_is_valid ? operand : length));
      end
      CONFIGURE_HEADER: begin
        assert (is_configure && index == operand_count && index < 5 && data_length == 0);
        if (index >= 1)
          assert (section == expected_section
              && ((address ^ expected_address) & address_mask) == 0);
      end
      CONFIGURE, CONFIGURE_NEXT: begin
        assert (is_configure && section == expected_section);
        assert (operand_count >= 5 && operand_count <= operand_length && count == bytes_left);
        if (state == CONFIGURE) assert (count != 0 && address == expected_address);
        else if (count != 0) assert (next_address == expected_address);
      end
      ECHO_COUNT: begin
        assert (is_echo && operand_count == 0 && data_length == 0);
      end
      ECHO: begin
        assert (is_echo && operand_count >= 1 && operand_count < operand_length
            && count == bytes_left);
      end
      default: begin
        assert (0);
      end
    endcase
  end
`endif
