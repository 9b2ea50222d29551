"""Measuring a workload's launches on a real GPU."""
