"""Detection from a vehicle that crosses the bridge."""
