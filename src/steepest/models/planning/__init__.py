"""Markov decision processes whose model is known, and their exact solution."""
