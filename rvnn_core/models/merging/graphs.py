"""The max-margin parser of any adjacency graph."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ...autodiff import Tensor
from ...errors import InputError
from ...structure import Cell
from ...structure.merging import Merges, search_merges
from ...training.loop import Task
from ...trees import Field, Forest, shape
from ...trees.inputs.graph import Graph
from ...trees.inputs.graphs import Graphs
from ...trees.inputs.sequences import in_pieces
from ...trees.names import as_list, describe
from ..base import labels
from ..base.cell_choice import CellChoice, checked_options, resolved
from ..base.recipes import Recipe, recipe_for
from ..base.saved_cell import describe_cell, described_cell
from ..base.trainable import Trainable
from ..encoding.scaling import Scaler
from .examples import Examples, classes_in, fitted_scaler
from .graph_network import GraphNetwork, RegionRNN
from .head import MergeSettings

_LEAVES_AT_ONCE = 4096


@dataclass(repr=False, eq=False)
class GraphParser(MergeSettings, Trainable):
    """Merges a graph's nodes into a tree, and gives each a class. Trainable and MergeSettings list the other settings.

    cell                A name in `rv.CELLS`, or a subclass or instance of `rv.Cell`.
    cell_options        Further arguments of the cell's constructor.
    input_dropout       The rate of dropout on the features.
    hidden              The width of the layer before the cell, and of the head's hidden layers.
    ancestors           Classify a graph's node from the tree above it too, and not from its own features alone.
    tree_weight         The weight of the tree's loss beside that of the nodes' classes.

    >>> graph = Graph([[0.0], [0.1], [1.0], [0.9]], [(0, 1), (1, 2), (2, 3)], ["a", "a", "b", "b"])
    >>> print(GraphParser(dim=8, hidden=8, epochs=200, verbose=False).fit([graph]).predict([graph])[0])
    ['a' 'a' 'b' 'b']
    """

    cell: CellChoice = RegionRNN
    _: KW_ONLY
    cell_options: Mapping[str, Any] | None = None
    input_dropout: float | None = None
    ancestors: bool = True
    tree_weight: float = 1.0

    _RECIPE: ClassVar[Recipe] = Recipe(
        dim=32,
        hidden=64,
        activation="relu",
        batch_size=8,
        epochs=20,
        patience=6,
        averaging=0.6,
        optimizer="adam",
        learning_rate=0.003,
        decay=0.9,
        l2=1e-4,
    )
    _UNIT: ClassVar[str] = "node"

    def fit(
        self, graphs: Sequence[Graph], y: Any = None, *, dev: Sequence[Graph] | None = None, dev_y: Any = None
    ) -> Self:
        """Learn from the graphs' labels or trees. `y` has labels for each graph, which replace its own."""
        self._check_dev(dev, dev_y)
        self._check_search(self.device, "tree_weight")
        rng, recipe, choice = self._generator(), recipe_for(self._RECIPE, vars(self)), resolved(self.cell)
        train, held = self._graphs(graphs, y), None if dev is None else self._graphs(dev, dev_y)
        if not train or held == []:
            raise InputError("dev is empty; leave it out" if train else "there is nothing to train on")
        classes = classes_in(train)
        if len(classes) == 1:
            raise InputError(f"the training set has one class, {classes[0]!r}; give at least two, or no labels")
        scaler, options = fitted_scaler(train), checked_options(self.cell_options, choice)
        network = GraphNetwork(recipe, choice, options, len(scaler.centre), len(classes), bool(self.ancestors), rng)
        examples = Examples.of(train, scaler, network, classes)
        task = self._task(network, examples, rng)
        if held is not None:
            dev_examples = Examples.of(held, scaler, network, classes)
            task.validate = lambda: self._scores(dev_examples)
        task.data = [train, held]
        self._train(network, task, rng, classes_=labels.as_array(classes), scaler_=scaler)
        return self

    def predict(self, graphs: Sequence[Graph]) -> list[np.ndarray]:
        """For each graph, the class of each of its nodes."""
        return [self.classes_.take(rows.argmax(1)) for rows in self.predict_proba(graphs)]

    def predict_proba(self, graphs: Sequence[Graph]) -> list[np.ndarray]:
        """For each graph, (nodes, classes), in the order of `classes_`."""
        if not len(self.classes_):
            raise InputError("this model was trained on trees without labels, so it has no classes; call parse")
        return [
            rows
            for some, leaves, _ in self._passes(self._examples(graphs))
            for rows in np.split(self._classify(some, leaves).numpy(), some.offsets[1:-1])
        ]

    def parse(self, graphs: Sequence[Graph]) -> Forest:
        """A binary tree for each graph. A leaf's word is the number of its node, and its label that node's class.

        A merge has the fields `score` and `step`, which counts from 0, and the likeliest class of its leaves together.
        """
        return Forest.concatenate(self._trees(some, leaves) for some, leaves, _ in self._passes(self._examples(graphs)))

    def evaluate(self, graphs: Sequence[Graph], y: Any = None) -> dict[str, float]:
        """Accuracy over all that is labelled, its mean over the classes, and the share of merges in a correct tree."""
        given = self._graphs(graphs, y)
        if not given:
            raise InputError("there is nothing to evaluate on")
        return self._scores(Examples.of(given, self.scaler_, self.network_, self.classes_.tolist()))

    def score(self, graphs: Sequence[Graph], y: Any = None) -> float:
        """The first of those."""
        return next(iter(self.evaluate(graphs, y).values()))

    def _graphs(self, graphs: Any, y: Any = None) -> list[Any]:
        given = self._paired(graphs, y, "graphs")
        for number, (graph, _) in enumerate(given):
            if not isinstance(graph, Graph):
                raise InputError(f"item {number} is {describe(graph)}, not an rv.Graph")
        return [g if own is None else Graph(g.features, g.edges, own, tree=g.tree, origin=g.origin) for g, own in given]

    @staticmethod
    def _paired(inputs: Any, y: Any, what: str) -> list[tuple[Any, Any]]:
        inputs = as_list(inputs, what)
        y = [None] * len(inputs) if y is None else as_list(y, "y")
        if len(y) != len(inputs):
            raise InputError(f"y has {len(y)} entries for {len(inputs)} {what}; give one for each")
        return list(zip(inputs, y, strict=True))

    def _examples(self, graphs: Any) -> Examples:
        return Examples.of(self._graphs(graphs), self.scaler_, self.network_, None)

    def _passes(self, examples: Examples) -> Iterator[tuple[Graphs, Tensor, np.ndarray]]:
        """A few graphs at a time, with the cell's inputs and the leaves' numbers."""
        self._check_search(self.device)
        for first, end in in_pieces(examples.graphs.offsets, _LEAVES_AT_ONCE):
            some, rows = examples.graphs.take(np.arange(first, end))
            yield some, self.network_.leaves(examples.features[rows]), rows

    def _search(self, graphs: Graphs, leaves: Tensor, **options: Any) -> Merges:
        return search_merges(self.network_.cell, self.network_.head.score, graphs, leaves, beam=self.beam, **options)

    def _classify(self, graphs: Graphs, leaves: Tensor, targets: Any = None, rng: Any = None) -> Tensor:
        """Also in training the tree is the one that the model finds unaided, since any other would give labels away."""
        return self.network_.classify(leaves, self.network_.descent and self._search(graphs, leaves), targets, rng)

    def _trees(self, graphs: Graphs, leaves: Tensor) -> Forest:
        found, codes = self._search(graphs, leaves), None
        is_leaf, sizes = found.leaves >= 0, np.diff(graphs.offsets)
        if len(self.classes_):
            shares = self.network_.classify(leaves, found).numpy()[found.leaves[is_leaf]]
            before, ends = np.vstack([shares[:1] * 0, shares.cumsum(0, float)]), shape.offsets_of(is_leaf)[1:]
            codes = (before[ends] - before[ends - found.sizes]).argmax(1)
        tokens = np.where(is_leaf, found.leaves - np.repeat(graphs.offsets[:-1], 2 * sizes - 1), -1)
        of_merges = {"score": found.scores, "step": found.steps}
        fields = {name: Field(np.where(is_leaf, np.nan, values)) for name, values in of_merges.items()}
        words = map(str, range(sizes.max()))
        return Forest.from_arrays(
            found.offsets, found.arity, tokens, words, codes, self.classes_.tolist(), fields=fields
        )

    def _scores(self, examples: Examples) -> dict[str, float]:
        right = merges = 0
        hits, totals = np.zeros(len(self.classes_)), examples.amounts.sum(0, float)
        for some, leaves, rows in self._passes(examples):
            found = self._search(some, leaves, gold=examples.gold.take(rows))
            right, merges = right + int((found.gold[found.leaves < 0] >= 0).sum()), merges + len(rows) - len(some)
            if totals.any():
                chosen = self.network_.classify(leaves, found).numpy().argmax(1)
                hits += np.bincount(chosen, examples.amounts[rows, chosen], len(hits))
        scores = {"correct_merges": right / merges if merges else 1.0}
        if not totals.any():
            return scores
        by_class = float(np.mean(hits[totals > 0] / totals[totals > 0]))
        return {f"{self._UNIT}_accuracy": float(hits.sum() / totals.sum()), "class_accuracy": by_class} | scores

    def _task(self, network: GraphNetwork, examples: Examples, rng: np.random.Generator) -> Task:
        gold, amounts, loss = examples.gold, examples.amounts, self._margin_loss(network.cell, network.head)
        if not (amounts.size or self.tree_weight):
            raise InputError("with no labels and a tree_weight of 0 there is nothing to learn")
        targets = amounts / (amounts.sum() / max(1, amounts.any(1).sum()) or 1)  # the mean labelled node weighs 1

        def node_targets(correct: Merges) -> np.ndarray:
            return np.column_stack([examples.gold_classes[correct.gold], np.full(len(correct.gold), self.label_weight)])

        def losses(batch: tuple[Graphs, np.ndarray]) -> Tensor:
            graphs, rows = batch
            leaves, terms = network.leaves(examples.features[rows], rng), []
            if self.tree_weight:
                tree_loss = loss(
                    graphs, leaves, gold.take(rows), targets=node_targets if amounts.size else None, rng=rng
                )
                terms.append(self.tree_weight * tree_loss)
            if amounts.size:
                terms.append(self._classify(graphs, leaves, targets[rows], rng).sum())
            return sum(terms[1:], terms[0])

        sizes = np.diff(examples.graphs.offsets)
        return Task(len(sizes), lambda groups: map(examples.graphs.take, groups), losses, sizes=2 * sizes - 1)

    def _describe(self) -> dict[str, Any]:
        network = self.network_
        return {
            "cell": describe_cell(network.cell, network.options),
            "usual_cell": type(network.cell) is RegionRNN,
            "input_dim": network.cell.input_dim,
            "recipe": asdict(network.recipe),
            "ancestors": network.descent is not None,
            "classes": self.classes_.tolist(),
            "scaler": self.scaler_.describe(),
        }

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        own, saved = RegionRNN if cell is None and description["usual_cell"] else cell, description["cell"]
        rebuilt, self.cell = described_cell(saved, own, description["input_dim"])
        self.classes_, self.scaler_ = labels.as_array(description["classes"]), Scaler.described(description["scaler"])
        sizes = len(self.scaler_.centre), len(self.classes_), description["ancestors"]
        recipe = Recipe(**description["recipe"])
        self.network_ = GraphNetwork(recipe, rebuilt, saved["options"], *sizes, np.random.default_rng(0))
