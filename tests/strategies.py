"""Forests and weights for the engine's tests."""

import numpy as np

import rvnn_core as rv
from rvnn_core import testing

WORDS = [f"w{i}" for i in range(400)]
widths, seeds = testing.widths(), testing.seeds()
binary_forests, any_forests = testing.forests(2, 2, inner_words=False), testing.forests()


def forests_up_to(children):
    """With words at the leaves only."""
    return testing.forests(1, children, inner_words=False)


def from_arity(arity, offsets=None, words=400, inner_words=False):
    arity = np.asarray(arity)
    tokens = np.random.default_rng(0).integers(-1, words, len(arity))
    tokens = tokens if inner_words else np.where(arity, -1, tokens)
    return rv.Forest.from_arrays(offsets or [0, len(arity)], arity, tokens, WORDS[:words])


def random_forest(trees, leaves, binary=True, words=400):
    rng, arity, offsets = np.random.default_rng(1), [], [0]
    for _ in range(trees):
        left, waiting = rng.integers(1, 2 * leaves), 0
        while left or waiting > 1:
            children = 2 if binary else rng.integers(1, 5)
            if waiting < children or (left and rng.random() < 0.5):
                if not left:
                    continue
                children, left = 0, left - 1
            arity.append(children)
            waiting += 1 - children
        offsets.append(len(arity))
    return from_arity(arity, offsets, words, inner_words=not binary)


def chain(depth):
    return from_arity([0] + [0, 2] * depth)


def normal(*shape, dtype=np.float64, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def word_table(forest, width, dtype=np.float64):
    return rv.Parameter(normal(len(forest.lexicon.words) + 1, width, seed=2), dtype)


def table_for(cell, forest, dtype=np.float64):
    """With the cell's extra numbers for each word, small enough that a word's matrix does not saturate tanh."""
    table = word_table(forest, cell.input_dim + cell.word_extras(1).shape[1], dtype)
    table.data[:, cell.input_dim :] *= 0.5 * cell.dim**-0.25
    return table


def strong_cell(name, dim, input_dim=None, dtype=np.float64, seed=0, gain=1.0, **options):
    """A built-in cell whose every weight moves the result, which the initial biases and V do not."""
    cell, rng = rv.CELLS[name](dim, input_dim, seed, **options).astype(dtype), np.random.default_rng(seed)
    for weight in cell.parameters():
        shape = weight.shape[1:] if name == "surnn" and weight is not cell.P else weight.shape  # of one category's
        fan_in = np.prod(shape[1:]) if len(shape) > 1 else 4
        weight.data = rng.normal(0, gain / np.sqrt(fan_in), weight.shape)
    return cell
