"""The Quartus toolchain of the DE2-115. `rclab_hw.boards` builds for any board."""
