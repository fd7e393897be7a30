"""Distances and separation in norms other than the Euclidean one, between solid bodies, and in exact arithmetic."""
