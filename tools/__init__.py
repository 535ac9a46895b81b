"""Benchmarks, evaluations and reproductions. Run each as `python -m tools.NAME`."""
