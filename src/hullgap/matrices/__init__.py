"""Kernel matrices on any device: what each offers, and what that costs."""
