"""The built-in cells. They use only what users have."""

from ..structure import Cell
from .attention import ChildAttention
from .average import Average
from .childsum import ChildSumTreeLSTM
from .decoder import Decoder
from .lstm import LSTM
from .mvrnn import MVRNN
from .rnn import RNN
from .rntn import RNTN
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
    "TreeLSTM",
    "TreeRNN",
]
