"""From typed columns to the matrix that a model sees."""
