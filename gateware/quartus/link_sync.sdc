# The FT232H's outputs change 0 to 9 ns after CLKOUT rises, and its inputs need 7.5 ns of setup and
# no hold. Jumper wires of 10 cm, of equal length, add 0.5 ns each way.

create_clock -name FT_CLKOUT -period 16.667 [get_ports FT_CLKOUT]

set inputs [get_ports {FT_DATA[*] FT_RXF_N FT_TXE_N}]
set_input_delay -clock FT_CLKOUT -max 9.0 $inputs
set_input_delay -clock FT_CLKOUT -min 0.0 $inputs

set outputs [get_ports {FT_DATA[*] FT_RD_N FT_WR_N FT_OE_N}]
set_output_delay -clock FT_CLKOUT -max 8.5 $outputs
set_output_delay -clock FT_CLKOUT -min 0.0 $outputs
