# A 40 ns strobe must cover the output delay, the FT232H's 14 ns and the input delay.

set_max_delay 11 -to [get_ports {FT_DATA[*] FT_RD_N FT_WR_N}]
set_max_delay 8 -from [get_ports {FT_DATA[*]}]
