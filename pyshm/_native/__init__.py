"""Thin Cython bindings to the C core. Callers validate; these only convert."""
