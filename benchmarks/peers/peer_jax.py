"""JAX, a whole step under one jit: a scan over fixed-width chunks of independent nodes.

JAX picks its own device and threads: compare.py sets JAX_PLATFORMS and pins the cores.
The chunk width is tuned beforehand for a CPU, and swept in each run for a GPU. In the grid, other trees and
batch sizes get the width that wastes least, and one shape of batch is compiled and timed: that of a typical one.
"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .protocol import Job, Result, best_of, serve
from .workload import (
    CLASSES,
    Levels,
    Tree,
    by_level,
    node_count,
    shuffled_batches,
    time_batches,
    time_steps,
    word_width,
)

Weights = dict[str, Array]
Arrays = tuple[Array, ...]

_CHUNK_OVERHEAD = 16  # a step of the scan costs about as much as this many rows
_CANDIDATES = 200  # batches among which to find those of one shape


def chunked(batch: Levels, width: int) -> tuple[np.ndarray, ...]:
    """Pad leaves and levels to a few shapes, so that few programs are compiled. Label -1 marks padding."""
    leaves = -(-len(batch.words) // (8 * width)) * 8 * width
    sizes = np.diff(batch.bounds)
    padded = np.concatenate([[leaves], -(-sizes[1:] // width) * width])
    slot = np.arange(len(batch.labels)) + np.repeat(np.cumsum(padded) - padded - batch.bounds[:-1], sizes)
    total = leaves + -(-padded[1:].sum() // (4 * width)) * 4 * width
    words, children, labels = np.zeros(leaves, "i4"), np.zeros((total, 2), "i4"), np.full(total, -1, "i4")
    words[: len(batch.words)], children[slot], labels[slot] = batch.words, slot[batch.children], batch.labels
    return words, children[leaves:].reshape(-1, width, 2), labels, slot[batch.roots].astype("i4")


def thrifty_width(batch: Levels) -> int:
    sizes = np.diff(batch.bounds)[1:]
    widths = {2**k for k in range(10)} | {int(sizes.max())}
    return min(widths, key=lambda width: -(-sizes // width).sum() * (width + _CHUNK_OVERHEAD))


def tuned_width(job: Job) -> int:
    """For SST."""
    return 2 if job.batch == 1 else 128 if job.batch >= 100 else 32 if job.model == "treelstm" else 16


def time_one_shape(job: Job, options: Namespace, step: Callable[[Arrays], float], batches: list[list[Tree]]) -> Result:
    whole = [batch for batch in batches[:_CANDIDATES] if len(batch) == len(batches[0])]
    mean = np.mean(list(map(node_count, whole)))
    whole.sort(key=lambda batch: abs(node_count(batch) - mean))
    is_tuned = job.trees == "sst" and job.batch <= 256
    width = tuned_width(job) if is_tuned else thrifty_width(by_level(whole[0]))

    def shape(batch: list[Tree]) -> list[tuple[int, ...]]:
        return [part.shape for part in chunked(by_level(batch), width)]

    def usable(count: int) -> list[list[Tree]]:
        typical = shape(whole[0])
        return list(islice(cycle(batch for batch in whole if shape(batch) == typical), count))

    def prepare(batch: list[Tree]) -> Arrays:
        return jax.device_put(chunked(by_level(batch), width))

    return time_batches(job, options, step, batches, prepare, usable=usable) | {"chunk_width": width}


def measure(job: Job, options: Namespace) -> Result:
    batches, words = shuffled_batches(job, options)
    if options.device == "cuda":
        jax.config.update("jax_default_matmul_precision", "highest")
    jax.config.update("jax_enable_x64", job.dtype == "float64")
    d, lstm = job.dim, job.model == "treelstm"
    rng = np.random.default_rng(0)
    shapes = {"W": (2 * d, 5 * d if lstm else d), "b": (5 * d if lstm else d,), "U": (d, CLASSES), "c": (CLASSES,)}
    shapes |= (
        {"X": (word_width(job), 3 * d), "a": (3 * d,)}
        if lstm
        else {"V": (2 * d, 2 * d * d)}
        if job.model == "rntn"
        else {}
    )
    dense = {k: jnp.array(rng.normal(0, 0.01 if k == "V" else 0.1, s), job.dtype) for k, s in shapes.items()}
    table = jnp.array(0.1 * rng.standard_normal((words, word_width(job)), job.dtype))

    def leaf(p: Weights, x: Array) -> Array:
        if not lstm:
            return jnp.tanh(x)
        i, o, u = jnp.split(x @ p["X"] + p["a"], 3, 1)
        c = jax.nn.sigmoid(i) * jnp.tanh(u)
        return jnp.concatenate([jax.nn.sigmoid(o) * jnp.tanh(c), c], 1)

    def compose(p: Weights, x: Array) -> Array:
        if not lstm:
            z = x @ p["W"] + p["b"]
            return jnp.tanh(z + ((x @ p["V"]).reshape(len(x), d, -1) * x[:, None]).sum(2) if "V" in p else z)
        h_left, c_left, h_right, c_right = jnp.split(x, 4, 1)
        z = jnp.concatenate([h_left, h_right], 1) @ p["W"] + p["b"]
        i, o, f_left, f_right = jnp.split(jax.nn.sigmoid(z[:, : 4 * d]), 4, 1)
        c = i * jnp.tanh(z[:, 4 * d :]) + f_left * c_left + f_right * c_right
        return jnp.concatenate([o * jnp.tanh(c), c], 1)

    def head_loss(p: Weights, states: Array, labels: Array) -> Array:
        log_p = jax.nn.log_softmax(states[:, :d] @ p["U"] + p["c"])
        return -(log_p * jax.nn.one_hot(labels, CLASSES)).sum()

    def forward(p: Weights, leaves: Array, children: Array) -> Arrays:
        def up(states: Array, chunk: Arrays) -> tuple[Array, None]:
            rows, start = chunk
            return jax.lax.dynamic_update_slice(
                states, compose(p, states[rows].reshape(len(rows), -1)), (start, 0)
            ), None

        starts = len(leaves) + children.shape[1] * jnp.arange(len(children))
        states = jnp.pad(leaves, ((0, children.size // 2), (0, 0)))
        return jax.lax.scan(up, states, (children, starts))[0], starts

    @jax.jit
    def infer(p: Weights, table: Array, words: Array, children: Array, roots: Array) -> Array:
        states = forward(p, leaf(p, table[words]), children)[0]
        return (states[roots, :d] @ p["U"] + p["c"]).argmax(1).sum()

    @partial(jax.jit, donate_argnums=0)
    def train(state: Any, words: Array, children: Array, labels: Array) -> tuple[Any, Array]:
        p, table, p_sums, table_sums = state
        leaves, leaf_vjp = jax.vjp(leaf, p, table[words])
        states, starts = forward(p, leaves, children)
        loss, (p_grad, grads) = jax.value_and_grad(head_loss, (0, 1))(p, states, labels)

        def down(carry: tuple[Weights, Array], chunk: Arrays) -> tuple[Any, None]:
            (p_grad, grads), (rows, start) = carry, chunk
            vjp = jax.vjp(compose, p, states[rows].reshape(len(rows), -1))[1]
            dp, dx = vjp(jax.lax.dynamic_slice_in_dim(grads, start, len(rows)))
            return (jax.tree.map(jnp.add, p_grad, dp), grads.at[rows].add(dx.reshape(len(rows), 2, -1))), None

        p_grad, grads = jax.lax.scan(down, (p_grad, grads), (children, starts), reverse=True)[0]
        dp, rows = leaf_vjp(grads[: len(words)])
        p_grad = jax.tree.map(jnp.add, p_grad, dp)
        p_sums = jax.tree.map(lambda s, g: s + g * g, p_sums, p_grad)
        p = jax.tree.map(lambda w, g, s: w - 0.02 * g * jax.lax.rsqrt(s + 1e-10), p, p_grad, p_sums)
        table_sums = table_sums.at[words].add(rows * rows)
        table = table.at[words].add(-0.02 * rows * jax.lax.rsqrt(table_sums[words] + 1e-10))
        return (p, table, p_sums, table_sums), loss

    state = (dense, table, jax.tree.map(jnp.zeros_like, dense), jnp.zeros_like(table))

    def step(batch: Arrays) -> float:
        nonlocal state
        if job.infer:
            return float(infer(*state[:2], *batch[:2], batch[3]))
        state, loss = train(state, *batch[:3])
        return float(loss)

    def compiled(some: list[list[Tree]], width: int) -> list[Arrays]:
        prepared = [jax.device_put(chunked(by_level(batch), width)) for batch in some]
        for batch in {tuple(part.shape for part in batch): batch for batch in prepared}.values():
            step(batch)
        return prepared

    def trial(width: int) -> float:
        prepared = compiled(batches[: 16 if job.batch == 1 else 2], width)
        return best_of(lambda: sum(map(step, prepared)))[0]

    if job.trees:
        return time_one_shape(job, options, step, batches)
    if options.device == "cuda":
        sweep = {width: trial(width) for width in (2 ** (job.batch.bit_length() + k) for k in range(-1, 4))}
        width = min(sweep, key=sweep.__getitem__)
    else:
        sweep, width = {}, tuned_width(job)
    return time_steps(job, step, batches, compiled(batches, width)) | {"chunk_width": width, "sweep_seconds": sweep}


if __name__ == "__main__":
    serve(measure)
