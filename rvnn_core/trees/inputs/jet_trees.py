"""From each jet's particles to a binary tree, with numbers on every node."""

from typing import Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.inputs.jets import Jets, as_jets
from rvnn_kernels.jets.clustering import Order, cluster
from rvnn_kernels.jets.features import describe

TOPOLOGIES = {
    "kt": Order.KT,
    "cambridge": Order.CAMBRIDGE,
    "anti-kt": Order.ANTI_KT,
    "desc-pt": Order.SOFTEST_FIRST,
    "asc-pt": Order.HARDEST_FIRST,
}


def cluster_jets(jets: Any, topology: str = "cambridge") -> Forest:
    """A tree for each jet. The leaves are its particles, and of two children the first has the higher pT.

    The field `momentum` is each node's (px, py, pz, E). `desc-pt` is a chain with the hardest particle next to the
    root, and `asc-pt` has the softest there.

    >>> trees = cluster_jets([[(4, 0, 0, 4), (0, 1, 0, 1), (5, 0, 0, 5)]])
    >>> trees.arity.tolist(), trees.fields["momentum"].values[:, 3].tolist()
    ([0, 0, 2, 0, 2], [5.0, 4.0, 9.0, 1.0, 10.0])
    """
    jets = as_jets(jets)
    momenta, sizes = cluster(jets.momenta, jets.offsets, _order(topology))
    return _forest(jets, sizes, momentum=momenta)


def jet_features(jets: Any, topology: str = "cambridge", align: bool = True) -> Forest:
    """The trees of `cluster_jets`, with the fields that a JetTagger reads: `kinematics` and `splittings`.

    With `align`, they are those of the jet once it is centred, rotated and reflected into a standard position.
    """
    if not isinstance(align, bool | np.bool_):
        raise InputError(f"align must be True or False, not {align!r}")
    jets = as_jets(jets)
    momenta, sizes = cluster(jets.momenta, jets.offsets, _order(topology))
    kinematics, splittings = describe(momenta, sizes, _node_offsets(jets), align)
    return _forest(jets, sizes, kinematics=kinematics, splittings=splittings)


def _order(topology: str) -> Order:
    if not (isinstance(topology, str) and topology.lower() in TOPOLOGIES):
        raise InputError(f"topology must be one of {', '.join(TOPOLOGIES)}, not {topology!r}")
    return TOPOLOGIES[topology.lower()]


def _node_offsets(jets: Jets) -> np.ndarray:
    return 2 * jets.offsets - np.arange(len(jets.offsets))


def _forest(jets: Jets, sizes: np.ndarray, **fields: np.ndarray) -> Forest:
    arity, no_words = (sizes > 1) * np.int32(2), np.full(len(sizes), -1, np.int32)
    return Forest.from_arrays(_node_offsets(jets), arity, no_words, (), origins=jets.origins, fields=fields)
