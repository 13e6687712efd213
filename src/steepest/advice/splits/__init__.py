"""Held-out rows that are as new to the model as the rows that it will meet in use."""
