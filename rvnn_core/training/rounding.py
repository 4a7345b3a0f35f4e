"""Tables of weights in 8 bits a number, with a scale for each row."""

import numpy as np

_SCALES = ":scales"


def packed(name: str, table: np.ndarray) -> dict[str, np.ndarray]:
    """The arrays that stand for the table in a model file."""
    scales = abs(table).max(1, initial=0, keepdims=True) / 127
    return {name: np.rint(table / np.where(scales, scales, 1)).astype(np.int8), name + _SCALES: scales}


def unpacked(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        name: array * arrays[name + _SCALES] if name + _SCALES in arrays else array
        for name, array in arrays.items()
        if not name.endswith(_SCALES)
    }
