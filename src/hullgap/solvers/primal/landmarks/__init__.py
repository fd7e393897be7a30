"""Kernel machines whose ``w`` is kept in the span of a few rows, the *landmarks*: linear machines on that span."""
