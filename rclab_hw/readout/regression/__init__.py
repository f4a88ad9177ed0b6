"""Regression readouts."""
