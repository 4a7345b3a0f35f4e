"""PyTorch's TreeRNN, RNTN and binary Tree-LSTM."""

import numpy as np
import torch
from torch import nn

from .torch_levels import States
from .torch_matrices import Classifier


class TreeRNN(nn.Module):
    def __init__(self, words: int, d: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, width, sparse=True)
        nn.init.normal_(self.embed.weight, std=0.1)
        self.linear = nn.Linear(2 * d, d)

    def leaf(self, words: torch.Tensor) -> torch.Tensor:
        return self.embed(words).tanh()

    def compose(self, x: torch.Tensor) -> torch.Tensor:
        return self.linear(x).tanh()


class RNTN(TreeRNN):
    def __init__(self, words: int, d: int, width: int) -> None:
        super().__init__(words, d, width)
        self.tensor = nn.Parameter(0.01 * torch.randn(2 * d, d * 2 * d))

    def compose(self, x: torch.Tensor) -> torch.Tensor:
        half = (x @ self.tensor).view(len(x), -1, x.shape[1])
        return ((half * x[:, None]).sum(2) + self.linear(x)).tanh()


class TreeLSTM(nn.Module):
    """Binary Tree-LSTM whose state is [h, c]; words enter at the leaves only."""

    def __init__(self, words: int, d: int, width: int) -> None:
        super().__init__()
        self.d = d
        self.embed = nn.Embedding(words, width, sparse=True)
        nn.init.normal_(self.embed.weight, std=0.1)
        self.from_word = nn.Linear(width, 3 * d)
        self.from_children = nn.Linear(2 * d, 5 * d)

    def leaf(self, words: torch.Tensor) -> torch.Tensor:
        i, o, u = self.from_word(self.embed(words)).chunk(3, 1)
        c = i.sigmoid() * u.tanh()
        return torch.cat([o.sigmoid() * c.tanh(), c], 1)

    def compose(self, x: torch.Tensor) -> torch.Tensor:
        h_left, c_left, h_right, c_right = x.chunk(4, 1)
        gates, u = self.from_children(torch.cat([h_left, h_right], 1)).split([4 * self.d, self.d], 1)
        i, o, f_left, f_right = gates.sigmoid().chunk(4, 1)
        c = i * u.tanh() + f_left * c_left + f_right * c_right
        return torch.cat([o * c.tanh(), c], 1)


CELLS = {"treernn": TreeRNN, "rntn": RNTN, "treelstm": TreeLSTM}


class SharedLeaves(Classifier):
    """One of those cells, with a leaf computed once for each distinct word of a batch."""

    def __init__(self, name: str, words: int, d: int) -> None:
        super().__init__(0, d, d)
        cell = CELLS[name](words, d, d)
        self.embed, self.cell = cell.embed, cell

    def level(self, children: np.ndarray, pairs: np.ndarray) -> torch.Tensor:
        return torch.tensor(children.ravel())

    def fold(self, levels: list[torch.Tensor], count: int, words: torch.Tensor) -> States:
        states = States(count, [self.cell.leaf(words)])
        for children in levels:
            states.append([self.cell.compose(states.read(0, children).view(len(children) // 2, -1))])
        return states

    def logits(self, states: States, rows: torch.Tensor) -> torch.Tensor:
        x = states.read(0, rows)
        return self.head(x if x.shape[1] == self.d else x[:, : self.d])
