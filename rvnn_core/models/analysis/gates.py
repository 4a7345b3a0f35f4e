"""The forget gates of a trained Tree-LSTM, from the cell's own methods."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...autodiff import Tensor, concat, split
from ...autodiff.arrays import Shape
from ...cells import ChildSumTreeLSTM, TreeLSTM
from ...errors import InputError
from ...structure import Cell, fold
from ...trees import Forest
from ...trees.reshape import lone_nodes
from ..encoding.encoded import Encoded
from ..encoding.encoder import Encoder
from ..text.model import Examples, trees_for


class ForgetGates(NamedTuple):
    forest: Forest  # the trees as the cell reads them, which may be binarised, or chains
    gates: np.ndarray  # (nodes, dim), in post-order: what the parent multiplies the node's memory by. NaN at a root


def forget_gates(model: Any, trees: Examples) -> ForgetGates:
    """For a trained model whose cell is treelstm, childsum or lstm. If it reads text, strings serve as trees."""
    network = model.network_ if hasattr(model, "get_params") else None
    cell = getattr(network, "cell", model)
    if not (isinstance(network, Encoder) and isinstance(cell, TreeLSTM | ChildSumTreeLSTM)):
        raise InputError(
            f"forget gates need a trained model with the cell treelstm, childsum or lstm, not {type(cell).__name__}"
        )
    forest = trees_for(model, trees)
    if not forest.n_nodes:
        return ForgetGates(forest, np.zeros((0, cell.dim), network.dtype))
    encoded = network.checked(forest)._replace(own=None)  # nodes that binarising added have gates too
    h, parents = _states(network, cell, encoded), encoded.forest.parents()
    on_host = copy.deepcopy(cell).to("cpu")
    if isinstance(on_host, TreeLSTM):
        gates = _by_position(on_host, h, parents)
    else:
        x = _states(network, _Input(cell), encoded)[parents]
        gates = _each_row(lambda row: on_host.forget_gate(row[: -cell.dim], row[-cell.dim :]), np.hstack([x, h]))
    return ForgetGates(encoded.forest, np.where(parents[:, None] < 0, np.nan, gates))


def _by_position(cell: TreeLSTM, h: np.ndarray, parents: np.ndarray) -> np.ndarray:
    gates, counts = np.zeros_like(h), np.bincount(parents + 1)[parents + 1] * (parents >= 0)
    for count in np.unique(counts[counts > 0]).tolist():
        children = np.flatnonzero(counts == count)
        children = children[np.argsort(parents[children], kind="stable")]

        def of_family(row: Tensor, count: int = count) -> Tensor:
            return concat(*cell.gates(*split(row, count))[2])

        gates[children] = _each_row(of_family, h[children].reshape(-1, count * cell.dim)).reshape(-1, cell.dim)
    return gates


def _states(network: Encoder, cell: Cell, trees: Encoded) -> np.ndarray:
    """The output of this cell at each node, on the network's inputs and without its pooling."""
    probe = copy.copy(network)
    probe.cell, probe.pool = cell, None
    return probe.infer(trees, cell.output, "nodes")


class _Input(Cell):
    """Its state is the `x` that a Child-Sum cell gets."""

    def __init__(self, cell: Any) -> None:
        super().__init__(cell.dim, cell.input_dim)
        self.cell = cell

    def state_shapes(self) -> list[Shape]:
        return [(len(self.cell.W) + len(self.cell.W_f),)]

    def word(self, x: Tensor) -> Tensor:
        return self.cell.word(x)

    def node(self, x: Tensor, children: Tensor) -> Tensor:
        return x


def _each_row(function: Callable[[Tensor], Tensor], rows: np.ndarray) -> np.ndarray:
    """Apply a function that is written for one node."""
    return fold(_Function(function), lone_nodes(len(rows)), rows).numpy()


class _Function(Cell):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self.function = function

    def leaf(self, x: Tensor) -> Tensor:
        return self.function(x)
