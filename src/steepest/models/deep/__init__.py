"""Deep networks on JAX. The estimators import `networks`, and with it JAX, only when they run."""
