"""The full timing table: `python -m benchmarks.grid`."""
