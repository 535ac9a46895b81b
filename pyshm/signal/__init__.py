"""Signal functions: each validates its input and calls the C core."""
