"""Readers that turn users' files, arrays and DataFrames into a `Dataset` with a `Schema`."""
