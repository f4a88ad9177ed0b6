"""Reservoir metrics as functions of arrays, and their figures.

The Boolean network metrics take packed states, as in a run file: (records, samples, bytes). To
analyse a device or a saved run, use `rclab_hw.workflows.analyses`.
"""
