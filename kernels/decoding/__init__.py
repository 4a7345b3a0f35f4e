"""Numba kernels for decoders that grow their output a step at a time."""
