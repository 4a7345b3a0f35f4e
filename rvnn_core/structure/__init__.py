"""Record a cell once, and run it over the structure of a forest."""

from .beam import Beam, beam_search, beam_step
from .cell import Cell
from .dropout import dropout, is_training
from .fold import fold
from .memory import Memory
from .plan import SlowCellWarning
from .scopes import max_children, mean_children, softmax_children, sum_children
from .step import Step
from .unfold import unfold

__all__ = [
    "Beam",
    "Cell",
    "Memory",
    "SlowCellWarning",
    "Step",
    "beam_search",
    "beam_step",
    "dropout",
    "fold",
    "is_training",
    "max_children",
    "mean_children",
    "softmax_children",
    "sum_children",
    "unfold",
]
