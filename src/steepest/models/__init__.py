"""The estimators, one package a family."""
