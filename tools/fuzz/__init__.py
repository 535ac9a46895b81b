"""Coverage-guided fuzzing of the C core."""
