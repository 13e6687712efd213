"""Findings as text and pictures. Computes nothing."""
