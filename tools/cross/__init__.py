"""Builds, runs and measures the C core on every target."""
