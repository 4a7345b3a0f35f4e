"""What Jupyter shows of a Tree or a Forest."""

from rvnn_core.trees import Forest, Tree

from .picture import Picture
from .trees import plot_trees

MOST_TREES, MOST_NODES = 5, 1000  # a notebook keeps all its output, and nobody asked for this picture


def preview(trees: Tree | Forest) -> Picture | None:
    """Its first trees, or None where the plain `repr` serves better."""
    if isinstance(trees, Tree):
        return plot_trees(trees) if trees.n_nodes <= MOST_NODES else None
    count = int((trees.offsets[1 : MOST_TREES + 1] <= MOST_NODES).sum())
    title = repr(trees).strip("<>") + f": the first {count}" * (count < len(trees))
    return plot_trees(trees[:count], title=title) if count else None
