"""Tuning, learning curves and feature selection, for any scikit-learn estimator."""
