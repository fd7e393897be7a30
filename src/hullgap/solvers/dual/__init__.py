"""The exact solver: one quadratic programme in the dual variables, one judge of its solutions, and the methods."""
