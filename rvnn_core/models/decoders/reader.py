"""The encoder of a sequence: an LSTM from its end to its start, under one from its start to its end."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...autodiff import Module, Tensor
from ...cells.translation import LSTMGates
from ...structure import Cell, fold
from ...trees.inputs.sequences import Runs


class ChainLSTM(Cell):
    """An LSTM on `embed(x)`. The state is (h + embed(x), h, c), so that later layers see the input too."""

    def __init__(self, dim: int, rng: np.random.Generator, embed: Callable[[Tensor], Tensor] | None = None) -> None:
        super().__init__(dim, dim, rng)
        self.embed, self.lstm = embed, LSTMGates(self, dim)

    def leaf(self, x: Tensor) -> tuple[Tensor, ...]:
        return self.unary((np.zeros(self.dim),) * 3, x)

    def unary(self, before: Any, x: Tensor) -> tuple[Tensor, ...]:
        x = x if self.embed is None else self.embed(x)
        h, c = self.lstm(x, *before[1:])
        return h + x, h, c


class Reader(Module):
    def __init__(self, dim: int, rng: np.random.Generator, embed: Callable[[Tensor], Tensor] | None = None) -> None:
        self.backward, self.forward = ChainLSTM(dim, rng, embed), ChainLSTM(dim, rng)

    def __call__(self, table: Tensor, ids: Runs, rng: np.random.Generator | None, **options: Any) -> Tensor:
        """A row for each id, which has seen its whole sequence. `options` are those of the last `fold`."""
        chains, mirror, training = ids.chains(), ids.mirrored(), rng is not None
        back = fold(
            self.backward, chains, table, ids.values[mirror], head=self.backward.output, training=training, rng=rng
        )
        options.setdefault("head", self.forward.output)
        return fold(self.forward, chains, back, mirror, **options)
