"""Model files: writing them from fitted estimators, and running them in the C core."""
