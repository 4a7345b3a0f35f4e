"""The trees of the grid, and the same as plain arrays for the peers. Outside SST, labels are made by rule."""

import ast
import pickle
import sysconfig
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from peers.protocol import Job
from peers.workload import CLASSES, RELU_CELLS, corpus_file, form_of, shuffled, source_files

import rvnn_core as rv

_BALANCED_DEPTH, _CHAIN_DEPTH = 6, 1000
_TREES = {"balanced": 1024, "chain": 100, "python": 1024}


def corpus(name: str, options: Namespace) -> Any:
    """Shuffled, so that any first few are a fair sample. It is made once, for all processes of a run."""
    path = options.scratch / f"{name}.pickle"
    if not path.exists():
        if name == "sick":
            pairs = rv.datasets.read_sick(options.sick / "train")
            trees = pairs[shuffled(len(pairs))]
        else:
            trees = _every_class_first(_unshuffled(name, options))
        path.write_bytes(pickle.dumps(trees))
    return pickle.loads(path.read_bytes())


def given(job: Job, options: Namespace) -> Any:
    """The trees as a user has them, before a model binarises them or makes chains of them."""
    trees = corpus(job.trees, options)
    if job.model in RELU_CELLS:  # they would leave some words on inner nodes, which the peers' trees do not have
        return fitted(trees, job.model)
    if form_of(job.model) == "sequence":
        return trees.with_root_labels([trees.label_names[code] for code in trees.labels[trees.roots]])
    return trees


def fitted(trees: Any, model: str) -> Any:
    """In the shape that the model's cell takes."""
    if model == "relatedness" or form_of(model) == "any" or model == "average":
        return trees
    return rv.binarize(trees).forest if form_of(model) == "binary" else rv.chains(trees)


def label_values(forest: rv.Forest) -> np.ndarray:
    return np.array([*forest.label_names, -1])[forest.labels]


def arrays_of(trees: rv.Forest, form: str) -> dict[str, np.ndarray]:
    """Nodes count from the first of their tree. An empty leaf gets a word of its own, after the others."""
    forest = {"binary": lambda: rv.binarize(trees).forest, "sequence": lambda: rv.chains(trees), "any": lambda: trees}[
        form
    ]()
    parents, nodes, inner = forest.parents(), np.arange(forest.n_nodes), forest.arity > 0
    heights, lefts = [0] * (forest.n_nodes + 1), nodes.copy()
    for node, parent in enumerate(parents.tolist()):
        heights[parent] = max(heights[parent], heights[node] + 1)
    np.minimum.at(lefts, parents[parents >= 0], nodes[parents >= 0])
    starts = np.repeat(forest.offsets[:-1], np.diff(forest.offsets))
    return {
        "offsets": forest.offsets,
        "word": np.where(inner | (forest.tokens >= 0), forest.tokens, len(forest.lexicon.words)).astype(np.int64),
        "label": label_values(forest),
        "height": np.array(heights[:-1]),
        "parent": np.where(parents < 0, -1, parents - starts),
        "left": np.where(inner, lefts - starts, -1),
        "right": np.where(inner, nodes - 1 - starts, -1),
    }


def export(jobs: Iterable[Job], suffix: str, options: Namespace) -> None:
    """Write the jobs' trees: as "npz" for the peers, or as "txt" for the command line."""
    for job in jobs:
        if job.trees not in ("", "sick") and not (path := corpus_file(job, options, suffix)).exists():
            if suffix == "npz":
                np.savez(path, **arrays_of(given(job, options), form_of(job.model)))
            else:
                rv.write_trees(path, given(job, options))


def _unshuffled(name: str, options: Namespace) -> rv.Forest:
    if name == "sst":
        return rv.read_trees(source_files(name, options))
    if name == "ud":
        return _labelled(rv.read_trees(source_files(name, options), categories=False))
    if name == "python":
        return _labelled(rv.from_ast(islice(_functions(), _TREES[name])))
    arity = [0] + [0, 2] * _CHAIN_DEPTH if name == "chain" else [0]
    for _ in range(_BALANCED_DEPTH if name == "balanced" else 0):
        arity = [*arity, *arity, 2]
    sst, count = corpus("sst", options), _TREES[name]
    tokens = np.where(np.tile(arity, count), -1, 0)
    tokens[tokens == 0] = np.resize(sst.tokens[sst.tokens >= 0], np.count_nonzero(tokens == 0))  # words of real text
    offsets = len(arity) * np.arange(count + 1)
    return _labelled(rv.Forest.from_arrays(offsets, np.tile(arity, count), tokens, sst.lexicon))


def _functions() -> Iterator[ast.AST]:
    """Of this Python's standard library."""
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        yield from (node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.FunctionDef))


def _labelled(forest: rv.Forest) -> rv.Forest:
    """A node's class follows from the word before it in post-order, or its own. Nothing else of the trees is kept."""
    latest = np.maximum.accumulate(np.where(forest.tokens >= 0, np.arange(forest.n_nodes), 0))
    labels = forest.tokens[latest] % CLASSES
    labels[forest.roots] = np.arange(len(forest)) % CLASSES
    return rv.Forest.from_arrays(forest.offsets, forest.arity, forest.tokens, forest.lexicon, labels, range(CLASSES))


def _every_class_first(forest: rv.Forest) -> rv.Forest:
    """So that the smallest sample trains the same head as the largest."""
    order = shuffled(len(forest))
    firsts = np.unique(forest.labels[forest.roots][order], return_index=True)[1]
    return forest[np.concatenate([order[firsts], np.delete(order, firsts)])]
