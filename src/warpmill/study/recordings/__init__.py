"""Recordings: what the GPU stages gave for one workload, in a form that can be shared."""
