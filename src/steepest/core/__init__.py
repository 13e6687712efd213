"""What every model stands on: validation, solvers, statistics and the engine."""
