"""The pointer network in PyTorch.

Each LSTM is one fused call over the whole batch, which is padded if its lengths differ. Scores are computed only for
the steps that a target has. Decoding takes inputs of one length, which need no padding.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

SHARPNESS = 4.0


class Inputs(NamedTuple):
    x: Tensor  # (longest + 1, batch, 3): each input, END, and padding
    backwards: Tensor
    mirror: Tensor  # the rows that turn one into the other


def lstm_from(weights: dict[str, Tensor], name: str) -> nn.LSTM:
    dim = weights[f"{name}.U"].shape[1]
    lstm = nn.LSTM(dim, dim)
    with torch.no_grad():
        for ours, theirs in ("W", lstm.weight_ih_l0), ("U", lstm.weight_hh_l0), ("b", lstm.bias_ih_l0):
            f, i, o, u = weights[f"{name}.{ours}"].chunk(4)
            theirs.copy_(torch.cat([i, f, u, o]))
        lstm.bias_hh_l0.zero_().requires_grad_(False)
    return lstm


class Pointer(nn.Module):
    """It starts from the weights of an `rv.PointerNetwork` with no constraint."""

    def __init__(self, weights: dict[str, Tensor], mean: list[float], spread: list[float]) -> None:
        super().__init__()
        self.back, self.forth = (lstm_from(weights, f"reader.{way}.lstm") for way in ("backward", "forward"))
        self.decoder = lstm_from(weights, "decoder.lstm")
        self.W0, self.W1, self.b0, self.b1 = (
            nn.Parameter(weights[f"reader.backward.embed.{name}"]) for name in ("W.0", "W.1", "b.0", "b.1")
        )
        self.K, self.K_input = nn.Parameter(weights["decoder.K"]), nn.Parameter(weights["decoder.K_input"])
        self.QV = nn.Parameter(torch.cat([weights["decoder.Q"], weights["decoder.V"]]))
        self.b = nn.Parameter(weights["decoder.b"])
        self.mean, self.spread = torch.tensor(mean), torch.tensor(spread)

    def inputs(self, sets: list[np.ndarray]) -> Inputs:
        sizes, count = torch.tensor(list(map(len, sets))), len(sets)
        x = torch.zeros(int(sizes.max()) + 1, count, 3)
        for column, points in enumerate(sets):
            x[: len(points), column, :2] = (torch.tensor(points) - self.mean) / self.spread
            x[len(points), column, 2] = 1
        places = torch.arange(len(x))[:, None]
        mirror = (torch.where(places <= sizes, sizes - places, places) * count + torch.arange(count)).flatten()
        return Inputs(x, x.flatten(0, 1)[mirror].view_as(x), mirror)

    def batch(self, sets: list[np.ndarray], targets: list[np.ndarray]) -> tuple:
        ends, count = np.array(list(map(len, sets))), len(sets)
        chosen = np.tile(ends, (max(map(len, targets)) + 2, 1))
        for column, target in enumerate(targets):
            chosen[1 : len(target) + 1, column] = target
        steps, owners = np.nonzero(np.arange(len(chosen) - 1)[:, None] <= list(map(len, targets)))
        previous = chosen[:-1] * count + np.arange(count)
        absent = np.where(np.arange(ends.max() + 1) > ends[owners, None], -np.inf, 0).astype(np.float32)
        columns = previous, steps * count + owners, owners, previous[steps, owners], absent, chosen[steps + 1, owners]
        return self.inputs(sets), *map(torch.tensor, columns)

    def encode(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        linear = nn.functional.linear
        y = linear(linear(inputs.backwards, self.W0, self.b0).relu(), self.W1, self.b1)
        y = (self.back(y)[0] + y).flatten(0, 1).index_select(0, inputs.mirror).view_as(y)
        y = self.forth(y)[0] + y
        return y.flatten(0, 1), linear(y, self.K) + linear(inputs.x, self.K_input)

    def scores(self, h: Tensor, last_key: Tensor, keys: Tensor) -> Tensor:
        """`keys` is (rows, n + 1, dim), and is overwritten."""
        query, v = (h @ self.QV.T).chunk(2, 1)
        hidden = keys.add_((query - last_key)[:, None]).tanh_()
        return SHARPNESS * (hidden * (v + self.b)[:, None]).sum(2)

    def loss(self, batch: tuple[Tensor, ...]) -> Tensor:
        inputs, previous, rows, owners, last, absent, answers = batch
        y, keys = self.encode(inputs)
        h = self.decoder(y.index_select(0, previous.flatten()).view(*previous.shape, -1))[0].flatten(0, 1)
        own = keys.transpose(0, 1).contiguous().index_select(0, owners)
        scores = self.scores(h.index_select(0, rows), keys.flatten(0, 1).index_select(0, last), own)
        return nn.functional.cross_entropy(scores + absent, answers, reduction="sum")

    @torch.inference_mode()
    def decode(self, inputs: Inputs, width: int, limit: int) -> Tensor:
        """(batch, limit), padded with END. Only hypotheses that can still win are computed."""
        (y, keys), (choices, count, _) = self.encode(inputs), inputs.x.shape
        flat_keys, keys, lstm, end = keys.flatten(0, 1), keys.transpose(0, 1).contiguous(), self.decoder, choices - 1
        best, found = torch.full((count,), -torch.inf), torch.full((count, limit), end)
        owners, slots, last = torch.arange(count), torch.zeros(count, dtype=torch.long), torch.full((count,), end)
        h = c = torch.zeros(count, y.shape[1])
        totals, paths = torch.zeros(count), found.clone()
        for step in range(limit):
            rows = last * count + owners
            h, c = torch.lstm_cell(y.index_select(0, rows), (h, c), *lstm.all_weights[0])
            gains = self.scores(h, flat_keys.index_select(0, rows), keys.index_select(0, owners)).log_softmax(1)
            if width == 1:
                gain, last = gains.max(1)
                found[owners, step] = last
                before = (last != end).nonzero()[:, 0]
                owners, last = owners[before], last[before]
            else:
                table, row_of = torch.full((count, width, choices), -torch.inf), torch.zeros(count, width).long()
                table[owners, slots], row_of[owners, slots] = gains + totals[:, None], torch.arange(len(owners))
                totals, picks = table.flatten(1).topk(width)
                before, last = row_of.gather(1, picks // choices), picks % choices
                gain, slot = torch.where(last == end, totals, -torch.inf).max(1)
                better = (gain > best).nonzero()[:, 0]
                best[better], found[better] = gain[better], paths[before[better, slot[better]]]
                owners, slots = ((last != end) & (totals > best[:, None])).nonzero().T
                before, last, totals = before[owners, slots], last[owners, slots], totals[owners, slots]
                paths = paths.index_select(0, before)
                paths[:, step] = last
            if not len(owners):
                break
            h, c = h.index_select(0, before), c.index_select(0, before)
        return found
