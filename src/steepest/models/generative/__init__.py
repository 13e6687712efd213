"""Classifiers that model each class and apply the rule of Bayes."""
