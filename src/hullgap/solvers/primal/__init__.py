"""Solvers that work on the weights: of the columns, or of the coordinates on the span of some landmarks."""
