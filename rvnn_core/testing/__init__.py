"""Tools for testing a cell of your own. Only the strategies need Hypothesis."""

from .checking import CellReport, check_cell
from .strategies import forests, forests_for, seeds, trees, widths
from .timing import CellTiming, time_cell

__all__ = [
    "CellReport",
    "CellTiming",
    "check_cell",
    "forests",
    "forests_for",
    "seeds",
    "time_cell",
    "trees",
    "widths",
]
