// The sum is the same with five guard bits, which is enough for 32 terms.
reg signed [SUM_BITS+4:0] exact;
reg signed [SUM_BITS-1:0] drive;
integer n;

always @* begin
  exact = $signed(bias);
  for (n = 0; n < INPUTS; n = n + 1) begin
    drive = !signs[8*n] ? 0 : (signs[8*n+1] ? negated_input_terms : input_terms) >> SUM_BITS * n;
    exact = exact + drive;
  end
  exact = exact + $signed(recurrent_term);

  assert ($signed(sum) == exact);
  cover (step && exact >= 1 << BITS - 1);  // beyond a word
end
