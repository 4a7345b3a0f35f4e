"""PyTorch's own layers for words in a row: nn.RNN, nn.LSTM and nn.EmbeddingBag, with a label for each sentence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pack_sequence, pad_sequence

from .torch_levels import word_table
from .workload import CLASSES, Sentence


class Classifier(nn.Module):
    """A subclass has `arrange`, which prepares a batch's words, and `encode`, which gives each sentence's vector."""

    def __init__(self, words: int, d: int) -> None:
        super().__init__()
        self.embed, self.head = word_table(words, d), nn.Linear(d, CLASSES)

    def prepare(self, sentences: Sequence[Sentence]) -> tuple[Any, ...]:
        longest_first = sorted(sentences, key=lambda sentence: -len(sentence.word))
        words = [torch.tensor(sentence.word) for sentence in longest_first]
        return self.arrange(words), torch.tensor([sentence.label[-1] for sentence in longest_first])

    def loss(self, batch: tuple[Any, ...]) -> torch.Tensor:
        return F.cross_entropy(self.head(self.encode(*batch[0])), batch[1], reduction="sum")

    def predict(self, batch: tuple[Any, ...]) -> float:
        return sum(self.head(self.encode(*batch[0])).argmax(1).tolist())


class Bag(Classifier):
    def arrange(self, words: list[torch.Tensor]) -> tuple[Any, ...]:
        return torch.cat(words), torch.tensor(np.cumsum([0, *map(len, words[:-1])]))

    def encode(self, words: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        return F.embedding_bag(words, self.embed.weight, offsets, mode="mean", sparse=True)


class PackedRNN(Classifier):
    """No work goes to padding."""

    layer: type[nn.RNNBase] = nn.RNN

    def __init__(self, words: int, d: int) -> None:
        super().__init__(words, d)
        self.recurrent = self.layer(d, d)

    def arrange(self, words: list[torch.Tensor]) -> tuple[Any, ...]:
        return pack_sequence(words)[:2]

    def encode(self, words: torch.Tensor, sizes: torch.Tensor) -> torch.Tensor:
        last = self.recurrent(PackedSequence(self.embed(words), sizes))[1]
        return (last[0] if isinstance(last, tuple) else last)[0]


class PaddedRNN(PackedRNN):
    """Padded sentences can take oneDNN's fused kernels. Those of like length go together, so that little is padding."""

    group = 64

    def arrange(self, words: list[torch.Tensor]) -> tuple[Any, ...]:
        size = max(self.group, len(words) // 8)
        groups = [words[i : i + size] for i in range(0, len(words), size)]
        return tuple(
            (pad_sequence(group), torch.tensor([(len(one) - 1) * len(group) + k for k, one in enumerate(group)]))
            for group in groups
        )

    def encode(self, *groups: Any) -> torch.Tensor:
        ends = [self.recurrent(self.embed(words))[0].flatten(0, 1).index_select(0, last) for words, last in groups]
        return torch.cat(ends) if len(ends) > 1 else ends[0]


class PackedLSTM(PackedRNN):
    layer = nn.LSTM


class PaddedLSTM(PaddedRNN):
    layer = nn.LSTM


WAYS = {"rnn": [PackedRNN, PaddedRNN], "lstm": [PackedLSTM, PaddedLSTM], "average": [Bag]}
