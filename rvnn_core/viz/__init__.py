"""Pictures of trees."""

from rvnn_core.viz.terminal import draw

__all__ = ["draw"]
