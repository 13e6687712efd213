"""Folds, scores and the choice of settings."""
