"""Jets: each a list of particles' four-momenta, checked once and kept as flat arrays."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.integers import INT64, Selection, checked_integers
from rvnn_core.trees.names import as_list, describe

MAX_PARTICLES = 20_000  # in one jet: as many as a whole heavy-ion event, and clustering takes their square
_SMALLEST, _LARGEST = 1e-15, 1e15  # room for any unit from eV to PeV
_LEAST_ENERGY = 0.9  # times |p|: rounding stays above it, and columns in another order do not
_LEAST_PT = 1e-7  # times E: nearer the beam, a boost to the jet's rapidity would leave no digits
_COLUMNS = ("px", "py", "pz", "e")


class Jets:
    """An immutable sequence of jets, each an array with a row (px, py, pz, E) for each particle.

    It takes a list of such arrays or of nested lists, or one array of shape (jets, particles, 4). A particle may also
    be a dict with those four names. Rows of four zeros are padding, and are dropped.

    >>> jets = Jets([[(3, 0, 4, 5), (1, 0, 0, 1)], [(0, 2, 0, 2), (0, 0, 0, 0)]], labels=["W", "QCD"])
    >>> jets, jets[1].tolist()
    (<2 jets, 3 particles>, [[0.0, 2.0, 0.0, 2.0]])

    Attributes:
        momenta: float64 (particles, 4).
        offsets: int64 (jets + 1,). Jet j is the rows ``offsets[j]:offsets[j + 1]``.
        labels: One for each jet, or None.
        origins: Where each jet came from, as in "jets.json, line 4", or None.
    """

    def __init__(self, jets: Any, labels: Any = None, origins: Iterable[str | None] | None = None) -> None:
        if isinstance(jets, str | bytes | os.PathLike | Mapping):
            raise InputError(f"expected jets, not {describe(jets)}; use datasets.read_jets(path) for a file")
        jets = jets.to_list() if hasattr(jets, "to_list") else jets  # a ragged array, as Awkward's
        if getattr(jets, "ndim", 0) == 3 and (padded := np.asarray(jets)).shape[2] == 4:
            self._fill(padded.reshape(-1, 4), np.arange(len(padded) + 1) * padded.shape[1], labels, origins)
            return
        jets = as_list(jets, "jets")
        self._origins = _one_each(origins, len(jets), "origins")
        parts = [particles_of(jet, self.locate(number)) for number, jet in enumerate(jets)]
        offsets = shape.offsets_of(np.array([len(part) for part in parts], np.int64))
        self._fill(np.concatenate([np.zeros((0, 4)), *parts]), offsets, labels, self._origins)

    @classmethod
    def from_arrays(
        cls, momenta: ArrayLike, offsets: ArrayLike, labels: Any = None, origins: Iterable[str | None] | None = None
    ) -> "Jets":
        """Copies and validates arrays laid out as the attributes are."""
        jets = object.__new__(cls)
        jets._fill(momenta, offsets, labels, origins)
        return jets

    @property
    def momenta(self) -> np.ndarray:
        return self._momenta

    @property
    def offsets(self) -> np.ndarray:
        return self._offsets

    @property
    def labels(self) -> np.ndarray | None:
        return self._labels

    @property
    def origins(self) -> list[str | None]:
        return [None] * len(self) if self._origins is None else self._origins.tolist()

    def with_labels(self, labels: Any) -> "Jets":
        """The same jets with these labels."""
        jets = copy.copy(self)
        jets._labels = _one_each(labels, len(self), "labels")
        return jets

    def locate(self, jet: int) -> str:
        """Names a jet for a message, as in "jet 3 (jets.json, line 4)". Only lines count from 1."""
        origin = None if self._origins is None else self._origins[jet]
        return f"jet {jet}" + (f" ({origin})" if origin else "")

    def _fill(self, momenta: ArrayLike, offsets: ArrayLike, labels: Any, origins: Any) -> None:
        rows = particles_of(momenta, "momenta")
        starts = checked_integers(offsets, "offsets", 0, len(rows), INT64)
        if not len(starts) or starts[0] != 0 or starts[-1] != len(rows) or (np.diff(starts) < 0).any():
            raise InputError(f"offsets must rise from 0 to the number of particles, {len(rows)}")
        self._labels = _one_each(labels, len(starts) - 1, "labels")
        self._origins = _one_each(origins, len(starts) - 1, "origins")
        with np.errstate(all="ignore"):
            pt2 = rows[:, 0] ** 2 + rows[:, 1] ** 2
            least = _LEAST_ENERGY * np.sqrt(pt2 + rows[:, 2] ** 2)
            has_pt = pt2 >= np.maximum(_SMALLEST, _LEAST_PT * rows[:, 3]) ** 2
            real = has_pt & (least <= rows[:, 3]) & (rows[:, 3] <= _LARGEST)
        if not real.all():
            for row in np.flatnonzero(~real & (rows != 0).any(1))[:1]:
                jet = int(starts.searchsorted(row, "right")) - 1
                raise InputError(f"{self.locate(jet)}, particle {row - starts[jet]} {_fault(rows[row])}")
            rows, starts = rows[real], shape.offsets_of(real)[starts]
        counts = np.diff(starts)
        for jet in np.flatnonzero((counts == 0) | (counts > MAX_PARTICLES))[:1]:
            excess = f"{counts[jet]:,} particles; the limit is {MAX_PARTICLES:,}"
            raise InputError(f"{self.locate(jet)} has {excess if counts[jet] else 'no particles'}")
        self._momenta, self._offsets = _read_only(rows), _read_only(starts)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[jet] for jet in range(len(self)))

    @overload
    def __getitem__(self, key: int | np.integer) -> np.ndarray: ...
    @overload
    def __getitem__(self, key: Selection) -> "Jets": ...
    def __getitem__(self, key: int | np.integer | Selection) -> "np.ndarray | Jets":
        chosen: Any = key[0] if isinstance(key, tuple) and key[1:] == (...,) else key  # as scikit-learn indexes
        starts, ends = self.offsets[:-1][chosen], self.offsets[1:][chosen]
        if isinstance(key, int | np.integer):
            return self.momenta[starts:ends]
        jets = object.__new__(Jets)
        jets._momenta = _read_only(self.momenta.take(shape.ranges(starts, ends - starts), 0))
        jets._offsets = _read_only(shape.offsets_of(ends - starts))
        jets._labels, jets._origins = (None if each is None else each[chosen] for each in (self.labels, self._origins))
        return jets

    def __repr__(self) -> str:
        return f"<{len(self):,} jet{'s' * (len(self) != 1)}, {len(self.momenta):,} particles>"


def as_jets(jets: Any) -> Jets:
    """Whatever a user may pass as jets. A lone array of shape (particles, 4) is one jet."""
    if isinstance(jets, Jets):
        return jets
    is_lone = getattr(jets, "ndim", 0) == 2 and not hasattr(jets, "to_list") and not np.asarray(jets).dtype.names
    return Jets([jets] if is_lone else jets)


def particles_of(jet: Any, place: str) -> np.ndarray:
    """A new (particles, 4) array. Its numbers are not checked."""
    try:
        if isinstance(jet, list | tuple):
            jet = [_named(particle) if isinstance(particle, dict) else particle for particle in jet]
        elif hasattr(jet, "columns") and all(isinstance(name, str) for name in jet.columns):  # a data frame
            jet = np.column_stack(_named(jet))
        rows = np.asarray(jet)
        rows = np.column_stack(_named({name: rows[name] for name in rows.dtype.names})) if rows.dtype.names else rows
        rows = np.array(rows.tolist()) if rows.dtype == object else rows
    except KeyError as error:
        raise InputError(f"{place}: a particle has no {error}; each needs px, py, pz and E") from None
    except (TypeError, ValueError):
        rows = np.array(None)
    if rows.shape == (0,) or (rows.shape[1:] == (4,) and rows.dtype.kind in "iuf"):
        return np.array(rows.reshape(-1, 4), np.float64, order="C")
    found = f"an array of shape {rows.shape}" if rows.ndim and rows.dtype.kind in "iuf" else describe(jet)
    raise InputError(f"{place} must be a list of particles, each the four numbers (px, py, pz, E), not {found}")


def _named(particle: Any) -> list[Any]:
    values = {str(name).lower(): value for name, value in particle.items()}
    return [values[name] for name in _COLUMNS]


def _fault(particle: np.ndarray) -> str:
    shown = f"(px, py, pz, E) = ({', '.join(f'{value:g}' for value in particle)})"
    if not np.isfinite(particle).all():
        return f"has a momentum that is not finite: {shown}"
    if abs(particle).max() > _LARGEST:
        return f"has a momentum above {_LARGEST:g}: {shown}"
    if particle[3] < _LEAST_ENERGY * np.linalg.norm(particle[:3]):
        return f"has less energy than momentum: {shown}. Are the columns in that order?"
    return f"has no transverse momentum to speak of, and so no direction to cluster by: {shown}"


def _one_each(values: Any, jets: int, name: str) -> np.ndarray | None:
    if values is None:
        return None
    array = np.asarray(values).copy() if hasattr(values, "__array__") else np.fromiter(as_list(values, name), object)
    if array.shape != (jets,):
        raise InputError(f"{name} must have one entry for each of the {jets} jets, not the shape {array.shape}")
    return _read_only(array)


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
