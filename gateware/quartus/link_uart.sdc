# The UART's pins have no clock.

set_false_path -from [get_ports {FT_DATA[*]}]
set_false_path -to [get_ports {FT_DATA[*]}]
