"""Dropout's random numbers, as a hash of where they are used, so that every runner draws the same ones."""

from typing import Any

import numpy as np
from numba.extending import register_jitable


@register_jitable
def mix(key: Any, value: Any) -> Any:
    """Hash `value` into `key`. Both are uint32, as scalars in a kernel or as arrays."""
    bits = np.uint32(key + np.uint32(value * np.uint32(0x9E3779B9)))
    bits = np.uint32((bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    bits = np.uint32((bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(bits ^ (bits >> np.uint32(16)))


@register_jitable
def row_key(seed: Any, stream: Any, node: Any, child: Any) -> Any:
    """The seed's high half counts the nodes of the batch that other processes have before these."""
    key = mix(np.uint32(seed & 0xFFFFFFFF), np.uint32(stream))
    return mix(mix(key, np.uint32(node + (seed >> 32))), np.uint32(child))


@register_jitable
def noise(key: Any, column: Any) -> Any:
    """Uniform below NOISE_RANGE."""
    return np.int32(mix(key, np.uint32(column)) >> np.uint32(8))
