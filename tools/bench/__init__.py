"""Side-by-side timings on one thread."""
