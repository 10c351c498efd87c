import pytest

from bids_sgimme import SGIMME
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.gimme import clustering
from bids_sgimme.simulate import simulate_sgimme
from tests.gimme.scoring import score


@pytest.mark.parametrize("similarity", ["paths", "correlations"])
def test_people_outside_the_sample_join_their_own_subgroup(monkeypatch, similarity):
    sample = simulate_sgimme(n_people=200, individual_paths=1)
    exact = SGIMME(similarity=similarity).fit(sample.series)
    monkeypatch.setattr(clustering, "MOST_EXACT", 60)
    sampled = SGIMME(similarity=similarity).fit(sample.series)
    assert (exact.clustering_, sampled.clustering_) == ("exact", "sampled")
    assert sampled.similarity_.shape == (60, 60)
    assert adjusted_rand(sampled.labels_, exact.labels_) > 0.95


def test_excellent_fit_does_not_hide_paths_among_many_regions():
    paths = {"group_paths": 40, "individual_paths": 10}
    sample = simulate_sgimme(n_people=8, n_subgroups=1, n_regions=40, n_timepoints=800, **paths)
    published, guarded = (
        score(SGIMME(as_published=off, subgroups=False).fit(sample.series), sample)
        for off in (True, False)
    )
    assert published["other direction recall"] < 50
    assert guarded["other direction recall"] > 85
    assert guarded["other direction precision"] > 80
