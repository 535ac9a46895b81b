"""The onboard service, `pyshm log`. It runs on NumPy and the C core alone."""
