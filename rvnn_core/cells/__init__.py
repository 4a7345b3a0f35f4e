"""The built-in cells. They use only what users have."""

from ..structure import Cell
from .childsum import ChildSumTreeLSTM
from .rntn import RNTN
from .treelstm import TreeLSTM
from .treernn import TreeRNN

CELLS: dict[str, type[Cell]] = {"treernn": TreeRNN, "rntn": RNTN, "treelstm": TreeLSTM, "childsum": ChildSumTreeLSTM}

__all__ = ["CELLS", "RNTN", "ChildSumTreeLSTM", "TreeLSTM", "TreeRNN"]
