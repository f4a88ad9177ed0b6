"""Unclocked Boolean networks (Apostel et al., 2021)."""
