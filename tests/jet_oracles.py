"""The equations of the QCD-aware cells and of jet clustering, written plainly."""

import math
from itertools import combinations

import numpy as np


def _relu(x):
    return x * (x.real > 0)


def simple(w, x, children):
    u = _relu(w["W_u"] @ x + w["b_u"])
    return (_relu(w["W_h"] @ np.concatenate([*(h for (h,) in children), u]) + w["b_h"]) if children else u,)


def gated(w, x, children):
    (u,) = simple(w, x, [])
    if not children:
        return (u,)
    (h_L,), (h_R,) = children
    r_L, r_R, r_N = np.split(1 / (1 + np.exp(-w["W_r"] @ np.concatenate([h_L, h_R, u]) - w["b_r"])), 3)
    new = _relu(w["W_h"] @ np.concatenate([r_L * h_L, r_R * h_R, r_N * u]) + w["b_h"])
    z_H, z_L, z_R, z_N = np.split(np.exp(w["W_z"] @ np.concatenate([new, h_L, h_R, u]) + w["b_z"]), 4)
    return ((z_H * new + z_L * h_L + z_R * h_R + z_N * u) / (z_H + z_L + z_R + z_N),)


def pt(p):
    return math.hypot(p[0], p[1])


def _distance(p, q, power):
    y_p, y_q = (0.5 * math.log((v[3] + v[2]) / (v[3] - v[2])) for v in (p, q))
    turn = math.remainder(math.atan2(p[1], p[0]) - math.atan2(q[1], q[0]), 2 * math.pi)
    return min(pt(p) ** (2 * power), pt(q) ** (2 * power)) * ((y_p - y_q) ** 2 + turn**2)


def clustered(particles, topology):
    """The nodes' momenta in post-order, by trying every pair at every step."""
    power = {"kt": 1, "cambridge": 0, "anti-kt": -1}.get(topology)
    trees = [[p] for p in sorted(np.array(particles, float), key=pt, reverse=topology == "asc-pt")]
    while len(trees) > 1:
        pairs = combinations(range(len(trees)), 2)
        i, j = (0, 1) if power is None else min(pairs, key=lambda ij: _distance(*(trees[k][-1] for k in ij), power))
        left, right = sorted([trees.pop(j), trees.pop(i)], key=lambda tree: -pt(tree[-1]))
        trees.insert(0, [*left, *right, left[-1] + right[-1]])
    return np.array(trees[0])


def particles_at(pts, etas, phis, mass=0.0):
    px, py, pz = pts * np.cos(phis), pts * np.sin(phis), pts * np.sinh(etas)
    return np.column_stack([px, py, pz, np.sqrt(px**2 + py**2 + pz**2 + mass**2)])


def random_jet(rng, count, prongs=1, width=0.1):
    """Particles around one or more axes, anywhere in azimuth."""
    eta, phi = rng.uniform(-2, 2), rng.uniform(-np.pi, np.pi)
    etas, phis = rng.normal(0, width, (2, count))
    return particles_at(rng.exponential(20, count), eta + etas, phi + phis + 0.7 * (np.arange(count) % prongs), 0.14)
