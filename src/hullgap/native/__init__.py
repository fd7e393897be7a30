"""The compiled loops, for the CPU and for CUDA. Nothing outside this package touches a pointer."""
