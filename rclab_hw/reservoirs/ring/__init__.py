"""The multiplier-less ring reservoir of Alomar et al."""
