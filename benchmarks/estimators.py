"""Our models for a job, and the arithmetic that they need."""

from typing import Any

import numpy as np
from peers.protocol import Job
from peers.workload import CLASSES, RANK, form_of, word_width
from recipe import cell_name, recipe
from rows import MODELS

import rvnn_core as rv

_ESTIMATORS = {"relatedness": rv.PairRegressor, "autoencoder": rv.TreeAutoencoder}
_CATEGORIES = 5  # a child is a word or a phrase, and rare pairs share one more


class UserRNTN(rv.Cell):
    """RNTN as a user would write it, from public names alone."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: np.random.Generator | None = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.V = self.weight(dim, 2 * dim, 2 * dim, std=0.001, rate_scale=0.05)
        self.W, self.b = self.weight(dim, 2 * dim), self.weight(dim)

    def leaf(self, x: rv.Tensor) -> rv.Tensor:
        return rv.tanh(x)

    def binary(self, left: rv.Tensor, right: rv.Tensor) -> rv.Tensor:
        x = rv.concat(left, right)
        return rv.tanh(rv.quadratic(self.V, x) + self.W @ x + self.b)


def new_cell(job: Job) -> rv.Cell:
    options = {"mvrnn": {"rank": RANK}, "surnn": {"categories": _CATEGORIES}}.get(job.model, {})
    return rv.CELLS[cell_name(job)](job.dim, word_width(job), 0, **options).astype(job.dtype)


def estimator(job: Job, device: str, epochs: int, **settings: Any) -> Any:
    if job.dtype != "float32":
        settings["cell"] = new_cell(job)  # a model takes its cell's precision
    else:
        settings["cell"] = UserRNTN if job.model == "user-rntn" else cell_name(job)
        settings["cell_options"] = {"rank": RANK} if job.model == "mvrnn" else {}
    return _ESTIMATORS.get(job.model, rv.TreeClassifier)(
        **recipe(job, epochs), **settings, device=device, verbose=False
    )


def predictor(job: Job, model: Any) -> Any:
    return model.transform if job.model == "autoencoder" else model.predict


def argument(batch: Any) -> Any:
    """A user with one tree passes the tree."""
    return batch[0] if len(batch) == 1 and isinstance(batch, rv.Forest) else batch


def distinct_phrases(forest: rv.Forest) -> np.ndarray:
    """One inner node for each set of equal subtrees."""
    first: dict[tuple[int, ...], int] = {}
    stack: list[int] = []
    for node, (children, word) in enumerate(zip(forest.arity.tolist(), forest.tokens.tolist(), strict=True)):
        start = len(stack) - children
        stack[start:] = [first.setdefault((word, *stack[start:]), node)]
    nodes = np.fromiter(first.values(), int)
    return nodes[forest.arity[nodes] > 0]


def useful_flops(job: Job, batch: Any) -> int:
    """The count that rows.FLOPS_FORMULA states, for trees in the shape that the cell takes."""
    model, d, w = MODELS[job.model], job.dim, word_width(job)
    forest = rv.Forest.concatenate([batch.first, batch.second]) if job.model == "relatedness" else batch
    inner = distinct_phrases(forest)
    words, inner_words = (len(np.unique(tokens[tokens >= 0])) for tokens in (forest.tokens, forest.tokens[inner]))
    if job.model == "relatedness":
        head = 0
    elif job.model == "autoencoder":
        head = 0 if job.infer else int(np.count_nonzero(rv.subtrees(forest, inner)[0].arity)) * model.inner(d)
    elif job.infer or form_of(job.model) == "sequence":
        head = len(forest) * CLASSES * d
    else:
        head = (int(np.count_nonzero(forest.labels[inner] >= 0)) + words) * CLASSES * d
    of_nodes = len(inner) * model.inner(d) + int(forest.arity[inner].sum()) * model.child(d)
    return (of_nodes + words * model.word(d, w) + inner_words * model.inner_word(d, w) + head) * (2 if job.infer else 6)
