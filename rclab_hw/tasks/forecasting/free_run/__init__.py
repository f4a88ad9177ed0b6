"""Free runs: closed-loop continuation of a series, with each prediction as the next input."""
