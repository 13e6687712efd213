"""Regression that fits a new line for each point that it is asked about."""
