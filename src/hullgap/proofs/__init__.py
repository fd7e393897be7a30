"""Witnesses and their checker. Nothing here uses a solver or a back end, so it can be trusted alone."""
