"""The built-in cells. They use only what users have."""

from ..structure import Cell
from .attention import ChildAttention
from .average import Average
from .childsum import ChildSumTreeLSTM
from .decoder import Decoder
from .gated import GatedRecNN
from .lstm import LSTM
from .mvrnn import MVRNN
from .rnn import RNN
from .rntn import RNTN
from .simple import SimpleRecNN
from .surnn import SURNN
from .treelstm import TreeLSTM
from .treernn import TreeRNN

CELLS: dict[str, type[Cell]] = {
    "treernn": TreeRNN,
    "rntn": RNTN,
    "mvrnn": MVRNN,
    "surnn": SURNN,
    "treelstm": TreeLSTM,
    "childsum": ChildSumTreeLSTM,
    "attention": ChildAttention,
    "simple": SimpleRecNN,
    "gated": GatedRecNN,
    "rnn": RNN,
    "lstm": LSTM,
    "average": Average,
}

__all__ = [
    "CELLS",
    "LSTM",
    "MVRNN",
    "RNN",
    "RNTN",
    "SURNN",
    "Average",
    "ChildAttention",
    "ChildSumTreeLSTM",
    "Decoder",
    "GatedRecNN",
    "SimpleRecNN",
    "TreeLSTM",
    "TreeRNN",
]
