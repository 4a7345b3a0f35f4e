"""Pictures of trees, gates, similarities and training, for a terminal, a notebook or a file."""

from rvnn_core.trees.display import Displayed
from rvnn_core.viz.notebook import preview
from rvnn_core.viz.terminal import draw

Displayed._preview = preview

__all__ = ["draw"]
