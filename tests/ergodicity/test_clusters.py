import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import cut_tree

from bids_sgimme.core.excess_mass import excess_mass
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.ergodicity.clusters import LEVELS, gated_clusters, published_clusters
from bids_sgimme.ergodicity.distances import Densities, density
from bids_sgimme.ergodicity.estimator import DynamicEGA
from tests.ergodicity import designs

SEEDS = st.integers(0, 2**32)


def random_distances(seed, people):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.normal(size=(people, 6, 6)) * (rng.random((people, 6, 6)) < 0.5), 1)
    return Densities([density(half + half.T) for half in upper]).distance_matrix()


@given(SEEDS)
def test_distances_are_a_metric_from_0_to_1(seed):
    d = random_distances(seed, 8)
    assert (d == d.T).all()
    assert d.min() == 0
    assert d.max() <= 1
    assert (d[:, None, :] <= d[:, :, None] + d[None] + 1e-7).all()


@given(SEEDS, st.integers(2, 12))
def test_modularities_are_those_of_each_cut(seed, people):
    distances = random_distances(seed, people)
    found = published_clusters(distances)
    weights = np.abs(1 - distances) - np.eye(people)
    surplus = weights - 1.01 * np.outer(weights.sum(0), weights.sum(0)) / weights.sum()
    cuts = cut_tree(found.merges).T[-2::-1]
    expected = [surplus[cut[:, None] == cut].sum() / weights.sum() for cut in cuts]
    assert_allclose(found.modularities, expected, atol=1e-12)
    assert found.labels.max() == np.argmax(expected) + 2


@given(SEEDS)
def test_excess_mass_is_the_best_of_all_intervals(seed):
    values = np.sort(np.random.default_rng(seed).normal(size=7))
    positions = values / values.std()
    spans = list(itertools.combinations_with_replacement(range(7), 2))
    worth = {(a, b): (b - a + 1) / 7 - LEVELS * (positions[b] - positions[a]) for a, b in spans}
    two = np.max([worth[s] + worth[t] for s in spans for t in spans if s[1] < t[0]], axis=0)
    expected = (two - np.max(list(worth.values()), axis=0)).max()
    assert excess_mass(values[None], LEVELS)[0] == pytest.approx(expected)


@pytest.mark.parametrize("sizes", [(8, 8), (24, 8), (10, 10, 10)])
def test_clear_groups_are_found(sizes):
    labels = DynamicEGA().fit_predict(designs.groups(np.random.default_rng(0), sizes))
    assert labels.tolist() == np.repeat(np.arange(len(sizes)) + 1, sizes).tolist()


@pytest.mark.parametrize("design", [designs.all_different, designs.unrelated, designs.continuum])
def test_many_people_who_all_differ_form_one_cluster(design):
    model = DynamicEGA().fit(design(np.random.default_rng(0), 150))
    assert model.split_half_p_value_ < 0.001
    assert model.modularity_ > -0.01  # so modularity alone would divide them
    assert set(model.labels_) == {1}
    assert model.ungated_labels_.max() > 1


def test_clusters_that_are_only_sites_are_not_reported():
    people = designs.groups(np.random.default_rng(0), (10, 10))
    model = DynamicEGA().fit(people, sites=["a"] * 10 + ["b"] * 10)
    assert model.one_mode_p_value_ < 0.01
    assert set(model.labels_) == {1}


def test_empty_networks_neither_form_a_cluster_nor_hide_one():
    positions = np.r_[np.zeros(10), np.full(10, 0.2), np.full(8, 0.9)]
    positions += np.random.default_rng(0).normal(0, 0.005, 28)
    distances, has_edges = np.abs(positions[:, None] - positions), positions < 0.5
    found = gated_clusters(distances, has_edges, True, 0.05)
    assert found.labels.tolist() == [1] * 10 + [2] * 10 + [-1] * 8
    assert set(gated_clusters(distances[10:, 10:], has_edges[10:], True, 0.05).labels) == {1}


@given(st.integers(2, 30), st.floats(0, 1), st.integers(0, 1000))
def test_the_quadrature_gives_the_eigenvalues_distances(regions, filled, seed):
    rng = np.random.default_rng(seed)
    shape = (4, regions, regions)
    upper = np.triu(rng.lognormal(0, 3, shape) * (rng.random(shape) < filled), 1)
    stack = [density(half + half.T) for half in upper]
    ours, exact = (Densities(stack, signed).distance_matrix() for signed in (False, True))
    assert ours**2 == pytest.approx(exact**2, abs=1e-10)


def test_people_beyond_the_measured_join_their_cluster(monkeypatch):
    monkeypatch.setattr("bids_sgimme.ergodicity.information_clustering.MAX_MEASURED", 30)
    model = DynamicEGA().fit(designs.groups(np.random.default_rng(0), (30, 30)))
    assert model.distances_.shape == (30, 30)
    assert adjusted_rand(np.repeat([0, 1], 30), model.labels_) == 1
