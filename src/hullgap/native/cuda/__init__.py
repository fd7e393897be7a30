"""The CUDA back end: kernels that CuPy compiles at run time."""
