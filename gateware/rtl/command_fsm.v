// Executes the commands of docs/protocol.md in order. While a double-buffered core is busy or
// replying, it starts those later commands that cannot conflict with it.
`default_nettype none

module command_fsm #(
    parameter [183:0] IDENTITY = 0,   // the reply to identify, the lowest byte first
    parameter [63:0] BUILD_ID = 0,    // sent as it is written, the highest byte first
    parameter [15:0] MAX_LENGTH = 1,  // of a record
    parameter HAS_READOUT = 0         // 0 makes predict a fault
) (
    input wire clk,
    input wire rst,

    input  wire [7:0] rx_data,
    input  wire       rx_valid,
    output wire       rx_ready,
    output wire [7:0] tx_data,
    output wire       tx_valid,
    input  wire       tx_ready,

    // The core: see docs/gateware.md. It takes its data from rx_data.
    output reg  [15:0] length,
    input  wire [12:0] payload_bytes,
    input  wire        double_buffered,
    output reg  [23:0] address,
    output wire        payload_write,
    output reg  [ 7:0] section,
    input  wire        config_exists,
    output wire        config_write,
    output wire        acquire,
    output wire        clear,
    output wire        shift,
    output reg  [15:0] operand,
    output wire        send,
    output wire        predict,
    input  wire        busy,
    input  wire [ 7:0] reply_data,
    input  wire        reply_valid,
    input  wire        reply_last,

    input  wire link_error,
    input  wire clock_lost,
    output wire mid_command,
    output wire faulted
);
  generate
    if (MAX_LENGTH == 0) MAX_LENGTH_must_be_positive stop ();
  endgenerate

  localparam [7:0] DO_ACQUIRE = 8'h01, DO_SEND = 8'h02, DO_PROGRAM = 8'h08, DO_RESET = 8'h10,
      DO_NOP = 8'h00, DO_CONFIGURE = 8'h43, DO_ECHO = 8'h45, DO_IDENTIFY = 8'h49,
      DO_CHECK = 8'h4B, DO_LENGTH = 8'h4C, DO_PREDICT = 8'h50, DO_BUILD = 8'h42, DO_SHIFT = 8'h53;

  localparam [3:0] IDLE = 0, RECEIVE = 1, PROGRAM = 2, ACQUIRE = 3, SEND = 4, RESET = 5,
      PREDICT = 6, IDENTIFY = 7, CHECK = 8, OPERAND = 9, USE_OPERAND = 10,
      CONFIGURE_HEADER = 11, CONFIGURE = 12, CONFIGURE_NEXT = 13, ECHO_COUNT = 14, ECHO = 15;

  localparam [7:0] IDENTITY_LAST_INDEX = 22, BUILD_LAST_INDEX = 7;
  localparam [7:0] CHECK_FLAGS_INDEX = 22, CHECK_LAST_INDEX = 23;
  localparam [4:0] RESTARTED = 5'h01;

  reg [3:0] state;
  reg [7:0] command;
  reg [7:0] index;     // of the byte in a header or report
  reg [7:0] count;     // bytes still to configure or echo
  reg       replying;  // the core owns the output
  reg [4:0] faults;

  // ---- Commands

  reg [3:0] first_state;
  reg       command_is_valid;
  always @* begin
    command_is_valid = 1;
    case (command)
      DO_PROGRAM:   first_state = PROGRAM;
      DO_ACQUIRE:   first_state = ACQUIRE;
      DO_SEND:      first_state = SEND;
      DO_RESET:     first_state = RESET;
      DO_PREDICT:   first_state = PREDICT;
      DO_IDENTIFY:  first_state = IDENTIFY;
      DO_BUILD:     first_state = IDENTIFY;
      DO_CHECK:     first_state = CHECK;
      DO_LENGTH:    first_state = OPERAND;
      DO_SHIFT:     first_state = OPERAND;
      DO_CONFIGURE: first_state = CONFIGURE_HEADER;
      DO_ECHO:      first_state = ECHO_COUNT;
      DO_NOP:   first_state = IDLE;
      default: begin
        first_state = IDLE;
        command_is_valid       = 0;
      end
    endcase
  end

  wire can_overlap = command == DO_PROGRAM || (command == DO_ACQUIRE && !busy);
  wire can_start = (!busy && !replying) || (double_buffered && can_overlap);

  assign rx_ready = state == IDLE || state == PROGRAM || state == OPERAND
      || state == CONFIGURE_HEADER || state == CONFIGURE || state == ECHO_COUNT
      || (state == ECHO && tx_ready);
  assign mid_command = rx_ready && state != IDLE;
  wire received = rx_valid && rx_ready;

  assign payload_write = state == PROGRAM && rx_valid;
  assign config_write = state == CONFIGURE && rx_valid && config_exists;
  assign acquire = state == ACQUIRE;
  assign clear = state == RESET;
  assign shift = state == USE_OPERAND && command == DO_SHIFT;
  assign send = state == SEND;
  assign predict = state == PREDICT && HAS_READOUT != 0;

  wire [7:0] last_report_index = state == CHECK ? CHECK_LAST_INDEX
      : command == DO_BUILD ? BUILD_LAST_INDEX : IDENTITY_LAST_INDEX;

  wire set_length = state == USE_OPERAND && command == DO_LENGTH;
  wire length_is_valid = operand != 0 && operand - 1'b1 < MAX_LENGTH;

  always @(posedge clk)
    if (rst) begin
      state   <= IDLE;
      length  <= MAX_LENGTH;
      command <= DO_NOP;
      {index, count, section, address, operand} <= 0;
    end else
      case (state)
        IDLE:
        if (rx_valid) begin
          command <= rx_data;
          state   <= RECEIVE;
        end
        RECEIVE:
        if (can_start) begin
          {index, address} <= 0;
          state <= first_state;
        end

        PROGRAM:
        if (rx_valid) begin
          address <= address + 1'b1;
          // No payload is longer than 4,096 bytes, so that count ends one even after a state upset.
          if (address[12:0] + 1'b1 == payload_bytes || &address[11:0]) state <= IDLE;
        end

        IDENTIFY, CHECK:
        if (tx_ready) begin
          index <= index + 1'b1;
          if (index == last_report_index) state <= IDLE;
        end

        OPERAND:
        if (rx_valid) begin
          operand <= {rx_data, operand[15:8]};  // the low byte comes first
          index   <= index + 1'b1;
          if (index == 1) state <= USE_OPERAND;
        end
        USE_OPERAND: begin
          if (set_length && length_is_valid) length <= operand;
          state <= IDLE;
        end

        CONFIGURE_HEADER:
        if (rx_valid) begin
          if (index == 0) section <= rx_data;
          else if (index == 4) count <= rx_data;
          else address <= {rx_data, address[23:8]};  // three bytes, the lowest first
          index <= index + 1'b1;
          if (index == 4) state <= rx_data == 0 ? CONFIGURE_NEXT : CONFIGURE;
        end
        CONFIGURE:
        if (rx_valid) begin
          count <= count - 1'b1;
          state <= CONFIGURE_NEXT;
        end
        CONFIGURE_NEXT: begin
          if (~&address) address <= address + 1'b1;  // saturates, never wrapping to a valid address
          state <= count == 0 ? IDLE : CONFIGURE;
        end

        ECHO_COUNT:
        if (rx_valid) begin
          count <= rx_data;
          state <= rx_data == 0 ? IDLE : ECHO;
        end
        ECHO:
        if (received) begin
          count <= count - 1'b1;
          if (count == 1) state <= IDLE;
        end

        ACQUIRE, SEND, RESET, PREDICT: state <= IDLE;
      endcase

  // ---- Byte counters, CRCs and fault flags

  wire checking = state == CHECK && tx_ready;
  wire clear_counters = rst || (checking && index == CHECK_LAST_INDEX);
  wire [63:0] rx_count_and_crc, tx_count_and_crc;
  wire [31:0] config_crc;

  byte_tally rx_counter (
      .clk(clk), .clear(clear_counters), .add(received), .data(rx_data),
      .count_and_crc(rx_count_and_crc)
  );
  byte_tally tx_counter (
      .clk(clk), .clear(clear_counters), .add(tx_valid && tx_ready && state != CHECK),
      .data(tx_data), .count_and_crc(tx_count_and_crc)
  );
  crc32 configuration (
      .clk(clk), .clear(rst || (state == CONFIGURE_NEXT && count == 0 && section == 0)),
      .add(rx_valid && (state == CONFIGURE_HEADER || state == CONFIGURE)),
      .data(rx_data), .crc(config_crc)
  );

  wire unknown_command = state == RECEIVE && !command_is_valid;
  wire bad_setting = (set_length && !length_is_valid)
      || (state == CONFIGURE && rx_valid && !config_exists) || (state == PREDICT && !predict);
  wire [4:0] new_faults = {clock_lost, link_error, bad_setting, unknown_command, 1'b0};
  wire faults_reported = checking && index == CHECK_FLAGS_INDEX;
  wire [4:0] next_faults = new_faults | (faults_reported ? 5'd0 : faults);
  always @(posedge clk) faults <= rst ? RESTARTED : next_faults;
  assign faulted = |(faults & ~RESTARTED);

  // ---- Replies

  wire next_replying = send || predict || (replying && !(reply_valid && reply_last && tx_ready));
  always @(posedge clk) replying <= next_replying && !rst;

  wire [191:0] report = state == CHECK
      ? {11'd0, faults, length, config_crc, tx_count_and_crc, rx_count_and_crc} : {8'd0, IDENTITY};
  wire [2:0] build_byte = BUILD_LAST_INDEX[2:0] - index[2:0];
  wire [7:0] report_data = command == DO_BUILD ? BUILD_ID[8*build_byte+:8]
      : report[8*index[4:0]+:8];

  assign tx_data = replying ? reply_data : state == ECHO ? rx_data : report_data;
  assign tx_valid = !rst && (replying ? reply_valid
      : state == ECHO ? rx_valid : state == IDENTIFY || state == CHECK);
endmodule

`default_nettype wire
