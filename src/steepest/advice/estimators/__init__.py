"""Advice on a user's own scikit-learn estimator or pipeline."""
