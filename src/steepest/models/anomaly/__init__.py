"""Anomaly detection by a Gaussian density."""
