"""Models that explain many columns by a few hidden ones."""
