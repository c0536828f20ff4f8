"""Measurements of Mango, each run as `python -m benchmarks.NAME`."""
