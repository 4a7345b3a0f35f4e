"""The tree translator in PyTorch, batched by depth, so that a level reads only the one before it.

Each symbol's share of the gates is computed once a step. A level's queries are laid out tree by tree, so attention
is one batched product and never copies the memory. The head runs once, on all levels.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rvnn_core.models.decoders.symbols import Sources, Targets
from rvnn_core.trees import shape

JUMP, FIRMNESS_COST = 1 / 32, 1e-3


def by_depth(trees: Any) -> tuple[list[np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
    """The nodes at each depth, left children first; and each node's place in its level, parent and tree."""
    forest = trees.forest
    depth = shape.depths(shape.first_leaves(forest.arity))
    order = np.lexsort((trees.sides, depth))
    levels, places = np.split(order, np.bincount(depth).cumsum()[:-1]), np.empty_like(order)
    for nodes in levels:
        places[nodes] = np.arange(len(nodes))
    return levels, places, forest.parents(), np.arange(len(forest)).repeat(np.diff(forest.offsets))


def slots_of(owners: Tensor, trees: int) -> tuple[Tensor, int]:
    """Each row's place in a (trees, most) grid."""
    counts = torch.bincount(owners, minlength=trees)
    order, most, slots = owners.argsort(), int(counts.max()), torch.empty_like(owners)
    ranked = owners[order]
    slots[order] = ranked * most + torch.arange(len(owners)) - (counts.cumsum(0) - counts)[ranked]
    return slots, most


class Source(NamedTuple):
    ids: Tensor
    sizes: list[int]  # of the levels, from the deepest
    children: list[Tensor]  # rows of the level before, or one past them for none
    padded: Tensor  # (trees, width): rows of all levels
    absent: Tensor  # (trees, width): 0, or -inf past a tree's nodes
    links: Tensor  # (trees, links + 1, width), with width for nowhere
    start: Tensor  # where attention rests before the root


def source_batch(sources: Sources) -> Source:
    (levels, places, parents, owners), offsets = by_depth(sources), sources.forest.offsets
    levels, children = levels[::-1], []
    for below, nodes in zip([np.zeros(0, int), *levels], levels, strict=False):
        rows = np.full((len(nodes), 2), len(below))
        rows[places[parents[below]], sources.sides[below]] = np.arange(len(below))
        children.append(torch.tensor(rows.ravel()))
    order, sizes = np.concatenate(levels), np.diff(offsets)
    inside = np.arange(sizes.max()) < sizes[:, None]
    padded, ends = np.zeros(inside.shape, int), np.column_stack([np.arange(len(order)), sources.links()])
    links = np.full((*inside.shape, ends.shape[1]), sizes.max())
    padded[inside], links[inside] = order.argsort(), np.where(ends < 0, sizes.max(), ends - offsets[owners, None])
    arrays = (
        padded,
        np.where(inside, 0, -np.inf).astype(np.float32),
        links.transpose(0, 2, 1).copy(),
        sources.last_read(),
    )
    return Source(torch.tensor(sources.ids[order]).long(), list(map(len, levels)), children, *map(torch.tensor, arrays))


def target_batch(targets: Targets) -> tuple[Tensor, list[tuple], Tensor]:
    (levels, places, parents, owners), steps = by_depth(targets), []
    for nodes in levels[1:]:
        own, sides = torch.tensor(owners[nodes]), torch.tensor(targets.sides[nodes])
        steps.append(
            (
                torch.tensor(places[parents[nodes]]),
                sides,
                int((sides == 0).sum()),
                own,
                *slots_of(own, len(targets.forest)),
            )
        )
    order = np.concatenate(levels[1:])
    return (
        torch.tensor(2 * targets.inputs[order] + targets.sides[order]).long(),
        steps,
        torch.tensor(targets.answers[order]).long(),
    )


class Translator(nn.Module):
    """It starts from the weights of an `rv.TreeTranslator`."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.dim, words = len(weights["decoder.b"]), weights["target_table"].shape[1]
        own = {name: weight for name, weight in weights.items() if not re.search("lstm|U_", name)}
        own["U"] = torch.cat([weights["encoder.U_left"], weights["encoder.U_right"]], 1).T
        sides = [[weights[f"decoder.lstm.{side}.{name}"] for name in "WUb"] for side in (0, 1)]
        own["inputs"], own["bias"] = torch.cat([W[:, :words] for W, _, _ in sides]), torch.cat([b for *_, b in sides])
        own["left"], own["right"] = (torch.cat([U, W[:, words:]], 1).T for W, U, _ in sides)
        self.leaning = torch.eye(len(own["decoder.G"]))[1:3]
        own["AG"] = torch.cat([own.pop("decoder.A"), own.pop("decoder.G")]).T
        self.w = nn.ParameterDict({name.replace(".", "_"): weight.contiguous() for name, weight in own.items()})

    def encode(self, w: dict[str, Tensor], source: Source) -> tuple[Tensor, tuple[Tensor, ...]]:
        d, states = self.dim, []
        inputs = nn.functional.linear(w["source_table"], w["encoder_W"], w["encoder_b"]).index_select(0, source.ids)
        h = c = torch.zeros(0, d)
        for x, children in zip(inputs.split(source.sizes), source.children, strict=True):
            below_h, below_c = (nn.functional.pad(part, (0, 0, 0, 1)).index_select(0, children) for part in (h, c))
            gates = torch.addmm(x, below_h.view(-1, 2 * d), w["U"])
            i, o, u, f = gates.split([d, d, d, 2 * d], 1)
            c = torch.addcmul((f.sigmoid() * below_c.view(-1, 2 * d)).view(-1, 2, d).sum(1), i.sigmoid(), u.tanh())
            h = o.sigmoid() * c.tanh()
            states.append(h)
        memory = torch.cat(states).index_select(0, source.padded.flatten()).view(*source.padded.shape, d)
        a = nn.functional.one_hot(source.start, memory.shape[1]).float()
        return memory, (torch.cat([h, torch.zeros_like(h)], 1), c, a)

    def level(self, w: dict[str, Tensor], source: Source, memory: Tensor, state: Any, x: Tensor, step: tuple) -> Any:
        """The state is ([h; e], c, a)."""
        (parents, sides, lefts, owners, slots, most), d, (trees, width, _) = step, self.dim, memory.shape
        he, c, a = (part.index_select(0, parents) for part in state)
        halves = zip(he.tensor_split([lefts]), (w["left"], w["right"]), strict=True)
        opened, u = (x + torch.cat([half @ weight for half, weight in halves])).split([3 * d, d], 1)
        f, i, o = opened.sigmoid().chunk(3, 1)
        c = torch.addcmul(f * c, i, u.tanh())
        h = o * c.tanh()
        query, gates = (h @ w["AG"]).tensor_split([d], 1)
        shares, jump = (gates + self.leaning.index_select(0, sides)).softmax(1).tensor_split([-1], 1)

        def per_tree(rows: Tensor, matrices: Tensor) -> Tensor:
            grid = rows.new_zeros(trees * most, rows.shape[1]).index_copy_(0, slots, rows)
            return torch.bmm(grid.view(trees, most, -1), matrices).flatten(0, 1).index_select(0, slots)

        moved = (shares[:, :, None] * a[:, None]).flatten(1)
        moved = a.new_zeros(len(a), width + 1).scatter_add_(1, source.links.index_select(0, owners).flatten(1), moved)
        a = (per_tree(query, memory.mT) + source.absent.index_select(0, owners)).softmax(1)
        a = a * torch.add(moved[:, :width], jump, alpha=JUMP)
        a = a / a.sum(1, keepdim=True)
        e = nn.functional.linear(torch.cat([h, per_tree(a, memory)], 1), w["decoder_W"], w["decoder_b"]).tanh()
        return (torch.cat([h, e], 1), c, a), e, gates

    def gate_table(self, w: dict[str, Tensor]) -> Tensor:
        return nn.functional.linear(w["target_table"], w["inputs"], w["bias"]).view(-1, 4 * self.dim)

    def logits(self, w: dict[str, Tensor], e: Tensor) -> tuple[Tensor, ...]:
        return nn.functional.linear(e, w["head_layers_W_0"], w["head_layers_b_0"]).tensor_split([-4], 1)

    def loss(self, batch: tuple[Source, tuple]) -> Tensor:
        (source, (ids, steps, answers)), w, outputs = batch, dict(self.w), []
        memory, state = self.encode(w, source)
        inputs = self.gate_table(w).index_select(0, ids).split([len(step[0]) for step in steps])
        for x, step in zip(inputs, steps, strict=True):
            state, *output = self.level(w, source, memory, state, x, step)
            outputs.append(output)
        e, gates = map(torch.cat, zip(*outputs, strict=True))
        pairs = zip(self.logits(w, e), answers.T, strict=True)
        losses = (nn.functional.cross_entropy(logits, wanted, reduction="sum") for logits, wanted in pairs)
        return sum(losses, FIRMNESS_COST * gates.square().sum())

    @torch.inference_mode()
    def decode(self, source: Source, limit: int) -> list[tuple[Tensor, ...]]:
        """The parents, sides and symbols of each level. They are not made into trees."""
        w, trees, levels = dict(self.w), len(source.start), []
        (memory, state), table, bits = self.encode(w, source), self.gate_table(w), torch.tensor([[1], [2]])
        parents = owners = torch.arange(trees)
        sides = ids = sizes = torch.zeros(trees, dtype=torch.long)
        while len(parents):
            owners = owners[parents]
            step = parents, sides, len(sides) - int(sides.sum()), owners, *slots_of(owners, trees)
            state, e, _ = self.level(w, source, memory, state, table.index_select(0, 2 * ids[parents] + sides), step)
            symbols, shapes = self.logits(w, e)
            ids, sizes = symbols.argmax(1) + 1, sizes + torch.bincount(owners, minlength=trees)
            branches = (shapes if levels else shapes[:, :2]).argmax(1) * (sizes[owners] < limit)
            levels.append((parents, sides, ids))
            sides, parents = (branches & bits).nonzero().T
        return levels
