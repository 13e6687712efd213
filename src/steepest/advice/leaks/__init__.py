"""Columns that give the answer away, and that will not be known when it is needed."""
