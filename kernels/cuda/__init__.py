"""The kernels on an NVIDIA GPU. Importing these modules does not import CuPy; `runtime.cupy()` does."""
