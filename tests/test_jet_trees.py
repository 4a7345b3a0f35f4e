"""Jets, their trees and their features."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jet_oracles import clustered, particles_at, pt, random_jet
from strategies import seeds

import rvnn_core as rv
from rvnn_core.trees.inputs.jet_trees import TOPOLOGIES
from rvnn_core.trees.inputs.jets import MAX_PARTICLES

GOOD = [3, 0, 4, 5]
each_topology = pytest.mark.parametrize("topology", TOPOLOGIES)


def table(forest):
    return np.hstack([forest.fields[name].values for name in ("kinematics", "splittings")])


@each_topology
@settings(max_examples=12)
@given(seed=seeds, counts=st.lists(st.integers(1, 22), min_size=1, max_size=3), width=st.sampled_from([0.01, 0.3, 2]))
def test_trees_equal_those_from_trying_every_pair(topology, seed, counts, width):
    rng = np.random.default_rng(seed)
    jets = [random_jet(rng, count, 2, width) for count in counts]
    expected = np.concatenate([clustered(jet, topology) for jet in jets])
    trees = rv.cluster_jets(jets, topology)
    np.testing.assert_array_equal(trees.fields["momentum"].values, expected)
    sums, parents = np.zeros_like(expected), trees.parents()
    np.add.at(sums, parents[parents >= 0], expected[parents >= 0])
    np.testing.assert_array_equal(sums[trees.arity > 0], expected[trees.arity > 0])


@pytest.mark.parametrize(("topology", "last"), [("desc-pt", 5), ("asc-pt", 2)])
def test_which_particle_a_chain_takes_last(topology, last):
    trees = rv.cluster_jets([[(e, 0, 0, e) for e in (3, 5, 2, 4)]], topology)
    beside_the_root = (trees.parents() == trees.roots[0]) & (trees.arity == 0)
    assert trees.fields["momentum"].values[beside_the_root, 3].tolist() == [last]


@each_topology
@pytest.mark.parametrize(
    "jet",
    [[GOOD], [GOOD] * 3000, [(1, 0, 0, 1), (-1, 0, 0, 1)], [(1, 0, 2, 3), (-1, 0, 2, 3), (0, 1e-5, 50, 50)]],
    ids=["one", "coinciding", "at rest", "along the beam"],
)
def test_degenerate_jets_get_whole_trees_and_finite_features(topology, jet):
    momenta = rv.cluster_jets([jet], topology).fields["momentum"].values
    assert len(momenta) == 2 * len(jet) - 1
    np.testing.assert_allclose(momenta[-1], np.sum(jet, 0))
    assert np.isfinite(table(rv.jet_features([jet], topology))).all()


def test_features_follow_their_definitions():
    jet = random_jet(np.random.default_rng(0), 9, 2, 1.5)
    trees = rv.jet_features([jet], "kt", align=False)
    nodes, parents, found = clustered(jet, "kt"), trees.parents(), table(trees)
    total = sum(map(pt, jet))

    def place(p):
        return math.asinh(p[2] / pt(p)), math.atan2(p[1], p[0])

    def apart(p, q):
        return math.hypot(place(p)[0] - place(q)[0], math.remainder(place(p)[1] - place(q)[1], 2 * math.pi))

    def soft_log(ratio):
        return math.log1p(1000 * ratio)

    counts = 1 * (trees.arity == 0)
    for node, p in enumerate(nodes):
        size = np.linalg.norm(p[:3])
        expected = [size, *place(p), p[3], p[3] / nodes[-1, 3], pt(p), math.acos(p[2] / size)]
        expected += [soft_log(pt(p) / total), soft_log(apart(p, nodes[-1])), *[0] * 6]
        if trees.arity[node]:
            (hard, soft), mass = nodes[parents == node], math.sqrt(p[3] ** 2 - size**2)
            counts[node], delta = counts[parents == node].sum(), apart(hard, soft)
            ratios = mass / total, pt(soft) / (pt(hard) + pt(soft)), delta, pt(soft) * delta / total
            expected[9:] = [mass, *map(soft_log, ratios), math.log(counts[node])]
        np.testing.assert_allclose(found[node], expected, 1e-4, 1e-5)


@each_topology
@settings(max_examples=5)
@given(seed=seeds)
def test_aligned_features_ignore_where_the_jet_points_and_the_order_of_its_particles(topology, seed):
    rng = np.random.default_rng(seed)
    pts, (etas, phis) = rng.exponential(20, 12), rng.normal(0, 0.3, (2, 12))
    flips, shifts = rng.choice([-1, 1], 2), rng.uniform(-3, 3, 2)
    moved = rng.permutation(particles_at(pts, flips[0] * etas + shifts[0], flips[1] * phis + shifts[1]))
    first, second = (table(rv.jet_features([jet], topology)) for jet in (particles_at(pts, etas, phis), moved))
    np.testing.assert_allclose(first, second, 1e-4, 1e-4)


def test_aligning_centres_the_jet_lays_its_long_axis_along_phi_and_keeps_its_mass():
    jet = particles_at(np.array([60, 20, 1.0]), np.array([1.0, 1.6, 1.2]), np.array([2.0, 2.1, 2.3]))
    aligned, plain = (table(rv.jet_features([jet], align=align)) for align in (True, False))
    np.testing.assert_allclose(aligned[-1, 1:3], 0, atol=1e-6)
    np.testing.assert_allclose(aligned[:, 9], plain[:, 9], 1e-5)
    assert np.ptp(aligned[:, 2]) > 0.5 > 0.3 > np.ptp(aligned[:, 1])


def test_every_form_gives_the_same_jets():
    lists = [[GOOD, [1, 0, 0, 1]], [[0, 2, 0, 2]]]
    forms = [
        [np.array(jet, np.float32, order="F") for jet in lists],
        np.array([lists[0], [[0, 0, 0, 0], *lists[1]]]),
        [[dict(zip(("PX", "py", "pz", "E"), particle, strict=True)) for particle in jet] for jet in lists],
        [np.rec.fromrecords([particle[::-1] for particle in jet], names="E,pz,py,px") for jet in lists],
        pickle.loads(pickle.dumps(rv.Jets.from_arrays([*lists[0], *lists[1]], [0, 2, 3]))),
    ]
    for form in forms:
        assert [jet.tolist() for jet in rv.Jets(form)] == lists
    assert len(rv.cluster_jets(np.array(lists[0]))) == 1
    assert len(rv.jet_features([])) == 0


def test_a_selection_keeps_labels_and_origins():
    jets = rv.Jets([[GOOD], [GOOD] * 2, [GOOD] * 3], ["a", "b", "c"], ["x", "y", "z"])
    for chosen in (jets[::2], jets[[0, -1]], jets[np.array([True, False, True])]):
        assert (chosen.offsets.tolist(), chosen.labels.tolist(), chosen.origins) == ([0, 1, 4], ["a", "c"], ["x", "z"])
    assert len(jets[-1]) == 3


@pytest.mark.parametrize(
    ("jet", "message"),
    [
        ([], "jet 1 has no particles"),
        ([[0, 0, 0, 0]], "jet 1 has no particles"),
        ([[0] * 4, [1, np.nan, 0, 2]], "jet 1, particle 1 has a momentum that is not finite"),
        ([[1, 1, 0, np.inf]], "jet 1, particle 0 has a momentum that is not finite"),
        ([[1e200, 0, 0, 1e200]], "jet 1, particle 0 has a momentum above"),
        ([[5, 3, 0, 4]], "jet 1, particle 0 has less energy than momentum.* order"),
        ([[0, 1e-9, 4, 4]], "jet 1, particle 0 has no transverse momentum"),
        ([[1, 2, 3]], r"jet 1 must be .* shape \(1, 3\)"),
        ([GOOD, [1, 2]], "jet 1 must be a list of particles"),
        ([["3", "0", "4", "5"]], "jet 1 must be a list of particles"),
        ([{"px": 1, "py": 1, "E": 3}], "jet 1: a particle has no 'pz'"),
        (np.tile(GOOD, (MAX_PARTICLES + 1, 1)), "jet 1 has 20,001 particles; the limit"),
    ],
)
def test_a_bad_jet_is_named(jet, message):
    with pytest.raises(rv.InputError, match=message):
        rv.cluster_jets([[GOOD], jet])


@pytest.mark.parametrize("offsets", [[], [0, 1], [1, 2], [0, 2, 1, 2], [0, 3], [0.0, 2.0]])
def test_bad_offsets(offsets):
    with pytest.raises(rv.InputError, match="offsets"):
        rv.Jets.from_arrays([GOOD, GOOD], offsets)
