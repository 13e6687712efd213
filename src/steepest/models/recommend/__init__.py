"""Collaborative filtering by alternating least squares."""
