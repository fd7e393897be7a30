"""The interior-point method, in explicit features or in kernel values."""
