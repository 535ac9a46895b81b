"""Detection from sensors fixed to the bridge."""
