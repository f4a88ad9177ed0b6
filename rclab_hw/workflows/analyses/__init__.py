"""Reservoir analyses, on a device or on saved runs. `catalogue.analyze` is the entry point."""
