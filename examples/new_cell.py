"""A new cell, a Hypothesis test of its gradients, and a training loop of its own.

The cell learns to evaluate formulas such as or(and(1, 0), not(0)), and is tested on deeper ones than it has seen.
"""

import random

import numpy as np
from hypothesis import given, settings

import rvnn_core as rv
from rvnn_core import testing


class Extremes(rv.Cell):
    """Reads the largest and the smallest of its children's numbers, through a gate that the node's word sets."""

    def __init__(self, dim, input_dim=None, rng=None):
        super().__init__(dim, input_dim, rng)
        self.W, self.U = self.weight(dim, self.input_dim), self.weight(dim, 2 * dim)
        self.G = self.weight(2 * dim, self.input_dim)

    def node(self, x, children):
        extremes = rv.concat(rv.max_children(children), -rv.max_children(-children))
        return rv.tanh(self.W @ x + self.U @ (rv.sigmoid(self.G @ x) * extremes))


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(forest=testing.forests_for(Extremes), dim=testing.widths(), seed=testing.seeds())
def test_gradients(forest, dim, seed):
    rng = np.random.default_rng(seed)
    cell = Extremes(dim, rng=rng).astype(np.float64)
    inputs = rv.Parameter(rng.normal(size=(forest.n_nodes, dim)), np.float64)
    assert rv.gradcheck(lambda: rv.fold(cell, forest, inputs), cell.named_parameters() | {"inputs": inputs})


def formula(depth, rng):
    """A random formula, with each node labelled by its value."""
    if depth == 0 or rng.random() < 0.1:
        value = rng.randrange(2)
        return rv.Tree(value, str(value))
    word, rule = rng.choice([("and", all), ("or", any), ("not", lambda values: not any(values))])
    children = [formula(depth - 1, rng) for _ in range(1 if word == "not" else rng.randint(2, 3))]
    return rv.Tree(int(rule(child.label for child in children)), word, children)


def own_loop(train, test):
    """Returns the accuracy at the roots of `test`."""
    rng, vocabulary = np.random.default_rng(0), rv.Vocabulary.of(train)
    cell, readout = Extremes(16, rng=rng), rv.Parameter(np.zeros((2, 16)))
    words = rv.Parameter(rng.normal(size=(len(vocabulary), 16)))
    optimizer = rv.Adam([*cell.parameters(), readout, words], learning_rate=0.02)
    for _ in range(300):
        batch = train[rng.integers(len(train), size=32)]
        with rv.Tape() as tape:
            logits = rv.linear(readout, rv.fold(cell, batch, words, vocabulary.encode(batch)))
            loss = rv.cross_entropy(logits, np.take(batch.label_names, batch.labels)).mean()
        optimizer.step(tape.gradients(loss))
    logits = rv.linear(readout, rv.fold(cell, test, words, vocabulary.encode(test), at="roots"))
    return np.mean(logits.numpy().argmax(1) == [tree.label for tree in test])


if __name__ == "__main__":
    test_gradients()
    print(testing.check_cell(Extremes))
    print(testing.time_cell(Extremes, seconds=0.2))

    rng = random.Random(0)
    train, test = rv.Forest(formula(3, rng) for _ in range(500)), rv.Forest(formula(6, rng) for _ in range(200))
    own_accuracy = own_loop(train, test)
    print(f"accuracy of the loop above:  {own_accuracy:.3f}")

    # An estimator takes the same cell, and can save it. The file holds no code, so loading needs the class again.
    model = rv.TreeClassifier(Extremes, dim=16, optimizer="adam", learning_rate=0.02, word_std=1.0, verbose=False)
    model.fit(train).save("formulas.safetensors")
    accuracy = rv.load("formulas.safetensors", cell=Extremes).score(test)
    print(f"accuracy of the saved model: {accuracy:.3f}")
