"""Clustering: k-means and mixtures of Gaussians."""
