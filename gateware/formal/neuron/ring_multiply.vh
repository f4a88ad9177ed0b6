// The product is the same with two guard bits, and can be negated.
wire [SUM_BITS+1:0] exact = {{2{a[SUM_BITS-1]}}, a} + {{2{b[SUM_BITS-1]}}, b} + negate_a + negate_b;

always @* begin
  assert ($signed(product) == $signed(exact));
  assert (product != 1'b1 << SUM_BITS - 1);
end
