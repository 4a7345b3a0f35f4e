"""The max-margin loss of a cell that chooses its own trees (Socher, Lin, Ng and Manning, 2011)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..autodiff import Tensor, concat
from ..autodiff.arrays import Array, Shape
from ..trees.inputs.graphs import Gold, Graphs
from .cell import Cell
from .fold import fold
from .merging import Merges, search_merges
from .recording import Head
from .step import Step, take_rows
from .unshared import unshared


class MarginLoss:
    """For each graph,  max over y of (s(y) + margin * wrong merges in y) - max over correct y of s(y).

    The error of each merge's score flows into its state, and with it down through the merges below.
    Keep the object, as it keeps its recordings.

    score      as in `search_merges`, which finds both maxima with that `beam`
    stepwise   A greedy search can go astray and still end below the correct tree, and sums hide where it did.
               So this compares the two trees up to the step where the rival led by most (Huang et al., 2012), and
               adds a hinge for each step towards the correct tree: its merge against the best wrong one on offer.
    node_loss  a function of a state and a target, such as a cross-entropy, added for each node of the correct tree
    """

    def __init__(
        self,
        cell: Cell,
        score: Head,
        *,
        margin: float = 1.0,
        beam: int = 1,
        stepwise: bool = True,
        node_loss: Head | None = None,
    ) -> None:
        self.cell, self.score, self.margin, self.beam, self.stepwise = cell, score, margin, beam, stepwise
        self._rival, self._correct = _Terms(score, None, False), _Terms(score, node_loss, stepwise)
        self._merge = Step(cell, "binary")

    def __call__(
        self,
        graphs: Graphs,
        inputs: Tensor | Array,
        gold: Gold,
        ids: Any = None,
        *,
        targets: Callable[[Merges], np.ndarray] | None = None,
        rng: np.random.Generator | None = None,
    ) -> Tensor:
        """The sum over the graphs. `targets` gives `node_loss` a row for each node, and `rng` turns dropout on."""
        if (targets is None) != (self._correct.node_loss is None):
            raise ValueError("node_loss and targets go together; give both or neither")
        search: dict[str, Any] = {"gold": gold, "margin": self.margin, "beam": self.beam}
        rival = search_merges(self.cell, self.score, graphs, inputs, ids, **search)
        correct = search_merges(self.cell, self.score, graphs, inputs, ids, only_correct=True, **search)
        wrong = (rival.leaves < 0) & (rival.gold < 0)
        steps = _steps_compared(rival, correct, wrong, self.margin, self.stepwise)
        ours, theirs = ((tree.leaves < 0) & (tree.steps < steps) for tree in (rival, correct))
        left, right, gains = correct.rivals
        beaten = (gains > correct.scores) & self.stepwise

        weights = -1.0 * theirs - beaten
        given = np.column_stack([weights, *([] if targets is None else [targets(correct)])])
        training = rng is not None
        rows = correct.fold(self.cell, inputs, head=self._correct, targets=given, training=training, rng=rng)
        total = rows[:, -1].sum() + self.margin * float((ours & wrong).sum() + beaten.sum())
        with unshared(rng) as own:
            noise: dict[str, Any] = {"training": training, "rng": own}
            if ours.any():
                total += rival.fold(self.cell, inputs, head=self._rival, targets=ours[:, None], **noise).sum()
            if beaten.any():
                pairs = take_rows(rows, np.concatenate([left[beaten], right[beaten]]))
                caller, count = self._merge.caller(*self._correct.layout, None), len(pairs) // 2
                forest, table = caller.lay_out([pairs[:count, :-1], pairs[count:, :-1]])
                categories = np.zeros(forest.n_nodes, np.int32)
                total += fold(caller, forest, table, categories=categories, head=self.score, at="roots", **noise).sum()
        return total


def _steps_compared(rival: Merges, correct: Merges, wrong: np.ndarray, margin: float, stepwise: bool) -> np.ndarray:
    """For each node, how many of its graph's merges the loss counts: none, unless the rival has a wrong one."""
    graph = np.repeat(np.arange(len(rival.offsets) - 1), np.diff(rival.offsets))
    leads, mistakes = np.zeros((2, graph[-1] + 1, rival.steps.max() + 2))  # column k is for the first k merges
    leads[graph, rival.steps + 1] = rival.scores + margin * wrong
    leads[graph, correct.steps + 1] -= correct.scores
    mistakes[graph, rival.steps + 1] = wrong
    if not stepwise:  # also if the rival ends behind, or a model would learn to lead the search astray
        return (mistakes.any(1) * leads.shape[1])[graph]
    return np.where(mistakes.cumsum(1) > 0, leads.cumsum(1), 0).argmax(1)[graph]


class _Terms:
    """A head: the node's score times the target's first number, plus its own loss. Its state may come before that."""

    def __init__(self, score: Head, node_loss: Head | None, with_state: bool) -> None:
        self.score, self.node_loss, self.with_state = score, node_loss, with_state
        self.layout: tuple[tuple[Shape, ...], bool] = (), False

    def __call__(self, state: Any, target: Tensor) -> Tensor:
        loss = self.score(state).sum() * target[0]
        if self.node_loss is not None:
            loss += self.node_loss(state, target[1:]).sum()
        parts = [state] if isinstance(state, Tensor) else state
        layout = tuple(part.shape for part in parts), not isinstance(state, Tensor)
        if layout != self.layout:  # a new object here would look like a changed setting
            self.layout = layout
        return concat(*(part.reshape(part.size) for part in parts if self.with_state), loss.reshape(1))
