"""Which nodes each node needs, on the way up a forest in post-order and on the way down.

Both walks fill `needs` with the needed nodes, those of a node from its `start` on, and `height` with each node's
distance from those that need nothing. A node's *kind* chooses its routine.
"""

from typing import Any

from .compiling import helper
from .memory import pick


@helper
def upward(arity: Any, nodes: int, stack: Any, needs: Any, start: Any, height: Any) -> None:
    """A node needs its children. Its kind is their number."""
    top = read = stack[-1] = stack[0] = height[0] = 0
    for node in range(nodes):
        # The first and last child are taken whether or not there are any, which saves a branch.
        children = arity[node]
        first, last = stack[top - max(children, 1)], stack[top - 1]
        needs[read + max(children, 1) - 1], needs[read] = last, first
        tallest, top = max(height[first], height[last]), top - children
        for child in range(1, children - 1):
            needs[read + child] = stack[top + child]
            tallest = max(tallest, height[stack[top + child]])
        height[node], stack[top] = pick(children > 0, tallest + 1, 0), node
        start[node], top, read = read, top + 1, read + children
    start[nodes] = read


@helper
def downward(arity: Any, nodes: int, stack: Any, needs: Any, start: Any, height: Any, kind: Any) -> None:
    """A node needs its parent. Its kind is its position among its siblings, from 1, or 0 for a root."""
    top = 0
    for node in range(nodes):
        top -= arity[node]
        for child in range(arity[node]):
            needs[stack[top + child]], kind[stack[top + child]] = node, child + 1
        stack[top], kind[node], top = node, 0, top + 1
    for node in range(nodes - 1, -1, -1):
        height[node] = height[needs[node]] + 1 if kind[node] else 0
    read = 0
    for node in range(nodes):  # close the gaps that the roots leave
        needs[read], start[node] = needs[node], read
        read += kind[node] > 0
    start[nodes] = read
