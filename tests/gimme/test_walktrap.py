import igraph
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.core.workers import workers
from bids_sgimme.gimme.walktrap import walktrap


@settings(max_examples=100)
@given(st.integers(0, 10**6), st.integers(6, 50), st.floats(0.3, 1), st.floats(0, 2))
def test_partition_is_igraphs(seed, size, density, contrast):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=size)
    weights = rng.random((size, size)) + contrast * (labels == labels[:, None])
    weights = np.triu(weights * (rng.random((size, size)) < density), 1)
    weights += weights.T
    graph = igraph.Graph.Weighted_Adjacency(weights, "undirected")
    expected = graph.community_walktrap("weight", steps=4).as_clustering()
    found, modularity = walktrap(weights)
    assert adjusted_rand(found, np.array(expected.membership)) == 1
    assert modularity == pytest.approx(expected.modularity, abs=1e-9)


def test_bands_and_threads_change_nothing(monkeypatch):
    weights = np.triu(np.random.default_rng(0).random((50, 50)), 1)
    whole, _ = walktrap(weights + weights.T)
    monkeypatch.setattr("bids_sgimme.gimme.walktrap.BAND", 7)
    with workers(2) as pool:
        assert walktrap(weights + weights.T, pool)[0].tolist() == whole.tolist()
    assert whole.max() > 1


def test_people_whom_nothing_tells_apart_stay_together():
    assert walktrap(np.zeros((5, 5)))[0].tolist() == [1] * 5
