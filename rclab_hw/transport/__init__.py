"""Byte transports to real and simulated boards."""
