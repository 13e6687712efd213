"""Everything that imports JAX, Optax or Equinox."""
