"""Kernels: arrays and integer programs in, arrays out. Nothing here knows a model or a Tensor."""
