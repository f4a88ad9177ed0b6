"""Board bring-up: diagnostics and timing calibration."""
