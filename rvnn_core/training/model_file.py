"""The model file: one safetensors file of weights, with everything else as JSON. Reading it runs no code."""

import errno
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ..autodiff.arrays import to_host
from ..errors import InputError
from ..trees.textfile import FilePath, replacing_path

FORMAT, VERSION = "rvnn-core", 2  # version 2 added settings and keys, so version 1 reads as it is
_DESCRIPTION = "description.json"  # a tensor of bytes, as a large vocabulary would overflow the header


def write(path: FilePath, description: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None:
    """Write beside `path` and rename, so that a failure leaves an older file whole."""
    tensors = {name: np.asarray(to_host(array), order="C") for name, array in weights.items()}
    tensors[_DESCRIPTION] = np.frombuffer(json.dumps(description, default=_number).encode(), np.uint8)
    with replacing_path(path) as temporary:
        try:
            safetensors.numpy.save_file(tensors, temporary, {"format": FORMAT, "version": str(VERSION)})
        except safetensors.SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from error


def _number(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise InputError(f"a model file holds numbers, text and lists of them, not {value!r}")
    return value.item()


def read(path: FilePath, arrays: bool = True) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The description, and the weights unless `arrays` is off."""
    Path(path).open("rb").close()  # for the usual errors of a missing or unreadable file
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise InputError(f"{path} is a safetensors file, but not a model saved by {FORMAT}")
            if metadata.get("version") not in [str(version) for version in range(1, VERSION + 1)]:
                raise InputError(
                    f"{path} has format version {metadata.get('version')}, "
                    f"and this release reads up to {VERSION}; upgrade {FORMAT}"
                )
            weights = {name: file.get_tensor(name) for name in (file.keys() if arrays else [_DESCRIPTION])}
        return json.loads(weights.pop(_DESCRIPTION).tobytes()), weights
    except (safetensors.SafetensorError, KeyError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a model file, or is truncated or damaged ({error})") from error
