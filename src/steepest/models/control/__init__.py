"""Control: regulators, state estimation, and dynamics fitted from logs."""
