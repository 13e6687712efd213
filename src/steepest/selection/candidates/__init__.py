"""The models that `train` races: each one's settings, its first guesses, and how it is fitted."""
