"""A word's context. A merge that sees only its two children cannot tell where a phrase ends."""

import zlib
from functools import lru_cache

import numpy as np

from ...autodiff import Module, Parameter, Tensor, concat, sigmoid, split, tanh
from ...structure import Cell, dropout, fold
from ...structure.cell import Seed
from ...structure.step import take_rows
from ...trees.inputs.sequences import Runs

_SPELLING_ROWS = 2048
Memory = tuple[Tensor, Tensor]


class SpanRNN(Cell):
    """p = tanh(W [a; b] + b + the first and last word of a, and of b, each through a matrix of its own).

    The state is p, and what the phrase's two end words add when it is a left child and when it is a right child.
    """

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.W, self.b = self.weight(dim, 2 * dim), self.weight(dim)
        self.P, self.b_leaf = self.weight(dim, self.input_dim), self.weight(dim)
        self.E = [self.weight(dim, self.input_dim) for _ in range(4)]

    def leaf(self, x: Tensor) -> tuple[Tensor, ...]:
        return tanh(self.P @ x + self.b_leaf), *(E @ x for E in self.E)

    def binary(self, left: tuple[Tensor, ...], right: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        (a, first_left, last_left, first_right, _), (b, _, new_last_left, inner_first, last_right) = left, right
        p = self.W @ concat(a, b) + self.b + first_left + last_left + inner_first + last_right
        return tanh(p), first_left, new_last_left, first_right, last_right


class Sweep(Cell):
    """An LSTM with coupled gates along a chain of words. `projected` is its head."""

    def __init__(self, dim: int, input_dim: int, rng: Seed) -> None:
        super().__init__(dim, input_dim, rng)
        self.W, self.U, self.b = self.weight(3 * dim, input_dim), self.weight(3 * dim, dim), self.weight(3 * dim)
        self.P = self.weight(input_dim, dim)

    def leaf(self, x: Tensor) -> Memory:
        return self._gated(self.W @ x + self.b, np.zeros(self.dim))

    def unary(self, x: Tensor, before: Memory) -> Memory:
        return self._gated(self.W @ x + self.b + self.U @ before[0], before[1])

    def _gated(self, gates: Tensor, c: Tensor | np.ndarray) -> Memory:
        i, o, u = split(gates, 3)
        new = sigmoid(i) * (tanh(u) - c) + c
        return sigmoid(o) * tanh(new), new

    def projected(self, state: Memory) -> Tensor:
        return self.P @ state[0]


class Context(Module):
    """Adds to each word's vector a vector for its spelling, and then what sweeps in both directions have seen."""

    def __init__(self, word_dim: int, width: int, layers: int, rate: float, rng: np.random.Generator) -> None:
        self.spelling, self.rate = Parameter(rng.normal(0, 0.03, (_SPELLING_ROWS, word_dim))), rate
        self.sweeps = [[Sweep(width, word_dim, rng) for _ in range(2)] for _ in range(layers if width else 0)]

    def __call__(
        self,
        table: Tensor,
        rows: np.ndarray,
        spellings: np.ndarray,
        offsets: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Tensor:
        """A row for each word of some sentences, from its row of `table`. `rng` turns dropout on."""
        width, words = self.spelling.shape[1], take_rows(table, rows)
        own = words if words.shape[1] == width else words[:, :width]
        spelt = take_rows(self.spelling, spellings.ravel()).reshape(*spellings.shape, width).sum(0)
        x, sentences = dropout(own + spelt, self.rate, rng), Runs(rows, offsets)
        chains, mirror = sentences.chains(), sentences.mirrored()
        for forward, backward in self.sweeps:
            ahead = take_rows(fold(backward, chains, x, mirror, head=backward.projected), mirror)
            x = x + dropout(fold(forward, chains, x, head=forward.projected) + ahead, self.rate, rng)
        return x if own is words else concat(x, words[:, width:])  # a cell's extra numbers for each word


@lru_cache(1 << 16)
def spelling_rows(word: str) -> tuple[int, ...]:
    """Hashed features that tell the part of speech of a rare word: its form, and its last two and three letters."""
    form = f"{word[0].isupper():d}{word.isupper():d}{word.isalpha():d}{word[0].isdigit():d}{'-' in word:d}"
    features = f"0{form}", f"1{word[-2:].lower()}", f"2{word[-3:].lower()}"
    return tuple(zlib.crc32(feature.encode(errors="surrogatepass")) % _SPELLING_ROWS for feature in features)
