"""A stand-in for CuPy that runs the CUDA source on the CPU, for machines with no GPU."""
