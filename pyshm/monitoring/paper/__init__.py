"""The temperature paper's chain, as published: `Monitor(fs, recipe="paper")`."""
