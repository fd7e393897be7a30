"""The CPU back end: Numba functions that release the GIL, run on a thread pool."""
