"""The Verilog of an exported core: its arithmetic, adder trees, source files and routing."""
