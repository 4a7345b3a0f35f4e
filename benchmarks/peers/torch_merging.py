"""Greedy parsing in PyTorch. Each merge is computed once, and a step scores only the two new pairs of a sentence.

`parse` takes word vectors, padded to (sentences, words, width). It returns, for each sentence, the word before each
split point in the order of merging; entries past a sentence's last merge mean nothing.
"""

import torch
from torch import Tensor
from torch.nn.functional import linear


class TreeRNN:
    def __init__(self, weights: dict[str, Tensor]) -> None:
        self.W, self.b, self.v = weights["cell.W"], weights["cell.b"], weights["head.v"]
        self.dim = len(self.b)

    def leaves(self, x: Tensor) -> Tensor:
        return x.tanh()

    def merge(self, pairs: Tensor) -> Tensor:
        """From (rows, 2, state) to (rows, state)."""
        return linear(pairs.flatten(1), self.W, self.b).tanh_()


class SpanRNN(TreeRNN):
    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__(weights)
        self.P = torch.cat([weights["cell.P"], *(weights[f"cell.E.{k}"] for k in range(4))])
        self.b_leaf = torch.cat([weights["cell.b_leaf"], torch.zeros(4 * self.dim)])

    def leaves(self, x: Tensor) -> Tensor:
        states = linear(x, self.P, self.b_leaf)
        states[..., : self.dim].tanh_()
        return states

    def merge(self, pairs: Tensor) -> Tensor:
        a, a1, a2, a3, _, b, _, b2, b3, b4 = pairs.view(-1, 10, self.dim).unbind(1)
        p = linear(torch.cat([a, b], 1), self.W, self.b).add_(a1).add_(a2).add_(b3).add_(b4).tanh_()
        return torch.cat([p, a1, b2, a3, b4], 1)


class Context:
    """The sweeps as PyTorch's own fused LSTMs: a coupled forget gate is the input gate with its sign turned."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self.table, self.spelling, self.layers = weights["embedding"], weights["context.spelling"], []
        while f"context.sweeps.{len(self.layers)}.0.W" in weights:
            self.layers.append([self._sweep(weights, f"context.sweeps.{len(self.layers)}.{k}.") for k in (0, 1)])

    @staticmethod
    def _sweep(weights: dict[str, Tensor], prefix: str) -> tuple[torch.nn.LSTM, Tensor]:
        lstm = torch.nn.LSTM(*weights[prefix + "P"].shape, batch_first=True).requires_grad_(False)
        for ours, theirs in (("W", lstm.weight_ih_l0), ("U", lstm.weight_hh_l0), ("b", lstm.bias_ih_l0)):
            i, o, u = weights[prefix + ours].chunk(3)
            theirs.copy_(torch.cat([i, -i, u, o]))
        lstm.bias_hh_l0.zero_()
        return lstm, weights[prefix + "P"]

    def __call__(self, rows: Tensor, spellings: Tensor, mirror: Tensor) -> Tensor:
        """`mirror` reverses each sentence within its padding, as places in the flattened batch."""
        x = torch.embedding(self.table, rows) + torch.embedding(self.spelling, spellings).sum(0)

        def reversed_(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view_as(values)

        for (forward, P), (backward, Q) in self.layers:
            x = x + linear(forward(x)[0], P) + reversed_(linear(backward(reversed_(x))[0], Q))
        return x


def parse(cell: TreeRNN, x: Tensor, lengths: Tensor) -> Tensor | list[list[int]]:
    return [_parse_one(cell, x[0])] if len(x) == 1 else _parse_many(cell, x, lengths)


def _parse_one(cell: TreeRNN, x: Tensor) -> list[int]:
    """For one sentence, Python's lists are quicker than indexing tensors."""
    leaves = cell.leaves(x)
    merged = cell.merge(torch.stack([leaves[:-1], leaves[1:]], 1))
    parts, candidates, scores = list(leaves), list(merged), merged[:, : cell.dim].mv(cell.v).tolist()
    splits, order = list(range(len(scores))), []
    while scores:
        best = scores.index(max(scores))
        order.append(splits.pop(best))
        parts[best : best + 2] = [candidates.pop(best)]
        del scores[best]
        if changed := range(max(best - 1, 0), min(best + 1, len(scores))):
            pairs = torch.stack([parts[k + side] for k in changed for side in (0, 1)])
            merged = cell.merge(pairs.view(len(changed), 2, -1))
            candidates[changed.start : changed.stop] = merged.unbind()
            scores[changed.start : changed.stop] = merged[:, : cell.dim].mv(cell.v).tolist()
    return order


def _parse_many(cell: TreeRNN, x: Tensor, lengths: Tensor) -> Tensor:
    """Slot k of a sentence holds the part that ends at word k, and its merge with the next part.

    One more slot closes each sentence's parts into a ring, so no index is ever out of range.
    """
    count, slots = len(x), x.shape[1] + 1
    parts = cell.leaves(torch.nn.functional.pad(x, (0, 0, 0, 1))).flatten(0, 1)
    starts, place = torch.arange(count) * slots, torch.arange(slots)
    after = (starts[:, None] + (place + 1) % slots).flatten()
    before = (starts[:, None] + (place - 1) % slots).flatten()
    barred = torch.where(place >= lengths[:, None] - 1, -torch.inf, 0.0).flatten()
    candidates = cell.merge(torch.stack([parts, parts.index_select(0, after)], 1))
    scores = torch.addmv(barred, candidates[:, : cell.dim], cell.v)
    order = []
    for _ in range(slots - 2):
        order.append(scores.view(count, slots).argmax(1))
        gone = order[-1] + starts
        left, parent = before.take(gone), after.take(gone)
        parts.index_copy_(0, parent, candidates.index_select(0, gone))
        scores.index_fill_(0, gone, -torch.inf)
        after.put_(left, parent)
        before.put_(parent, left)
        pairs = torch.stack([left, parent, parent, after.take(parent)], 1).view(-1, 2)
        merged, changed = cell.merge(parts.index_select(0, pairs.view(-1)).view(2 * count, 2, -1)), pairs[:, 0]
        candidates.index_copy_(0, changed, merged)
        scores.put_(changed, torch.addmv(barred.take(changed), merged[:, : cell.dim], cell.v))
    return torch.stack(order, 1)
