"""Jets from NumPy's .npz archives and from JSON lines."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterable

import numpy as np

from ..errors import InputError
from ..trees.inputs.jets import Jets, particles_of
from ..trees.textfile import FilePath, each_line, name_of

_ROUNDING = 1e-3  # of a jet's energy: how far the sum of its particles may be from it


def read_jets(path: FilePath, encoding: str = "utf-8-sig", *, first_is_jet: bool | None = None) -> Jets:
    """An .npz archive, or a file with one jet a line, as `parse_jets` takes them; that may be gzipped.

    The archive holds `momenta`, with rows of (px, py, pz, E); `offsets`, unless the momenta are padded with zeros to
    the shape (jets, particles, 4); and perhaps `label`. Nothing in it is unpickled.
    """
    if _holds_arrays(path):
        jets = _read_arrays(path)
    else:
        lines = ((f"{name_of(path)}, line {n}", line) for n, line in each_line(path, encoding, None) if line.strip())
        jets = _parsed(lines, first_is_jet)
    if not len(jets):
        raise InputError(f"{name_of(path)} holds no jets")
    return jets


def parse_jets(texts: Iterable[str], *, first_is_jet: bool | None = None) -> Jets:
    """Each text is JSON: a list of particles, or {"particles": [...], "label": ...}.

    A particle is [px, py, pz, E], or an object with those names. With `first_is_jet`, each list starts with the jet's
    own momentum, which is left out. By default that is so if the first items are the sums of the others.

    >>> parse_jets(['[[3, 0, 4, 5], {"px": 1, "py": 0, "pz": 0, "E": 1}]'])
    <1 jet, 2 particles>
    """
    texts = [texts] if isinstance(texts, str) else texts
    return _parsed(((f"input {number}", text) for number, text in enumerate(texts, 1)), first_is_jet)


def _parsed(lines: Iterable[tuple[str, str]], first_is_jet: bool | None) -> Jets:
    jets, labels, origins = [], [], []
    for origin, line in lines:
        try:
            record = json.loads(line, parse_int=_whole)
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg} at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
            raise InputError(f"{origin} is not JSON ({cause}); give one jet a line, as a list of particles") from None
        named = {name.lower(): value for name, value in record.items()} if isinstance(record, dict) else {}
        jets.append(particles_of(named.get("particles", record), origin))
        labels.append(named.get("label"))
        origins.append(origin)
    if first_is_jet is None:
        sums = [_starts_with_its_sum(jet) for jet in jets]
        first_is_jet = 2 * sum(sum_ is True for sum_ in sums) > sum(sum_ is not None for sum_ in sums)
        if first_is_jet and False in sums:
            raise InputError(
                f"{origins[sums.index(False)]}: the first item is not the sum of the others, as it is in most lines. "
                "Say whether it is the jet itself, with the option first_is_jet"
            )
    labelled = any(label is not None for label in labels)
    return Jets([jet[1:] for jet in jets] if first_is_jet else jets, labels if labelled else None, origins)


def _whole(digits: str) -> int | float:
    return int(digits) if len(digits) < 19 else float(digits)


def _starts_with_its_sum(jet: np.ndarray) -> bool | None:
    """None if there is no telling."""
    with np.errstate(all="ignore"):
        gap = abs(jet[1:].sum(0) - jet[0]).max() if len(jet) > 1 else np.nan
    return bool(gap <= _ROUNDING * jet[0, 3]) if np.isfinite(gap) else None


def _holds_arrays(path: FilePath) -> bool:
    if not (isinstance(path, str | os.PathLike) and os.path.isfile(path)):
        return False
    if os.fspath(path).lower().endswith((".npy", ".npz.gz")):
        raise InputError(f"{path}: arrays must come in an .npz file, as np.savez(path, momenta=..., label=...) writes")
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".npy") for name in archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False  # reading it as text names the cause
    except (ValueError, NotImplementedError):
        return True  # its directory is damaged, which reading the arrays reports


def _read_arrays(path: FilePath) -> Jets:
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
            names = {name.lower(): name for name in archive.files}
            momenta, offsets, label, labels = (
                np.asarray(archive[names[name]]) if name in names else None
                for name in ("momenta", "offsets", "label", "labels")
            )
    except (ValueError, OSError, EOFError, RuntimeError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or holds Python objects, which are never loaded ({error})") from None
    try:
        if momenta is None or (offsets is None and momenta.ndim != (2 if momenta.dtype.names else 3)):
            raise InputError(f"it needs the arrays momenta and offsets, but holds {', '.join(names.values())}")
        labels = labels if label is None else label
        if labels is not None:  # as they come from HDF5 files and data frames
            labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
            labels = np.char.decode(labels, "utf-8", "replace") if labels.dtype.kind == "S" else labels
        if offsets is None:
            return Jets(momenta, labels)
        return Jets.from_arrays(momenta, offsets, labels)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
