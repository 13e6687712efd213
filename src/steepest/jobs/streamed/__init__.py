"""`train` and `predict` for a table that is larger than memory."""
