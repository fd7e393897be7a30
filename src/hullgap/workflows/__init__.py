"""Whole jobs on files, one for each command. They print nothing: remarks go to a callback."""
