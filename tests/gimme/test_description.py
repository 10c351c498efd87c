"""The description of people, the subgroups found from it, and their use on new people."""

import json
import pickle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from bids_sgimme import SGIMME
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.core.series import as_sample
from bids_sgimme.gimme.description import describe
from bids_sgimme.gimme.shared_model import SharedModel
from bids_sgimme.simulate import simulate_sgimme
from tests.gimme.designs import cni, without_subgroups


@pytest.fixture(scope="module")
def halves():
    sample = simulate_sgimme(n_people=36, n_subgroups=3)
    people = list(sample.series.items())
    seen, new = dict(people[::2]), dict(people[1::2])
    return SGIMME(censor_spikes=False).fit(seen), seen, new, sample.labels


def test_new_people_get_the_same_columns_and_their_subgroups(halves):
    model, seen, new, labels = halves
    description, strengths = describe(as_sample(seen))
    reordered = {name: table.iloc[:, ::-1] for name, table in new.items()}
    assert model.transform(reordered).equals(model.transform(new))
    assert model.transform(new).columns.equals(model.transform(seen).columns)
    assert np.allclose(model.transform(seen) + description.group_strengths, strengths)
    both = np.r_[model.labels_, model.predict(new)]
    assert adjusted_rand(both, np.r_[labels[::2], labels[1::2]]) == 1
    assert np.allclose(model.predict_proba(new).sum(axis=1), 1)
    assert model.score(new) > model.score(simulate_sgimme(n_people=8, random_state=1).series) + 1


def test_a_persons_strengths_do_not_depend_on_who_comes_with_them(halves):
    model, _, new, _ = halves
    alone = model.transform({"sub-02": new["sub-02"]})
    assert np.allclose(alone, model.transform(new).loc[["sub-02"]])


def test_whoever_cannot_be_modelled_keeps_a_row(halves):
    model, _, new, _ = halves
    short = new | {"sub-02": new["sub-02"][:2]}
    with pytest.warns(UserWarning, match="sub-02: too few"):
        assert model.predict(short)[0] == -1
    with pytest.raises(DataError, match="lacks V1"):
        model.transform({"a": new["sub-02"].iloc[:, 1:]})


def test_the_state_survives_json_and_a_pickle_leaves_the_series(halves):
    model, seen, new, _ = halves
    restored = SharedModel.from_dict(json.loads(json.dumps(model.shared_model_.to_dict())))
    assert restored.log_likelihoods(as_sample(new)).mean() == model.score(new)
    content = pickle.dumps(model)
    assert seen["sub-01"].to_numpy()[5, 5].tobytes() not in content
    loaded = pickle.loads(content)
    assert loaded.transform(new).equals(model.transform(new))
    assert loaded.weights_.equals(model.weights_)
    with pytest.raises(UsageError, match="does not carry"):
        loaded.fitted_values()
    assert len(model.fitted_values()) == 18


def test_reliability_is_high_only_where_people_differ():
    weights = simulate_sgimme(n_people=40, individual_paths=0)
    table = SGIMME().fit(weights.series).reliability_.set_index(["first", "second", "lag"])
    planted = weights.paths.query("level == 'subgroup' and lag == 1")
    keys = list(planted[["source", "target", "lag"]].drop_duplicates().itertuples(index=False))
    assert table.loc[keys, "reliability"].min() > 0.8 > 2 * table["reliability"].median()


@pytest.mark.parametrize("method", ["transform", "predict", "score"])
def test_an_unfitted_estimator_says_so(method):
    with pytest.raises(NotFittedError):
        getattr(SGIMME(), method)([np.zeros((50, 3))])


@pytest.mark.parametrize("fault", ["noise", "spikes"])
def test_data_quality_makes_no_subgroups(fault):
    series, rng = without_subgroups("identical", 50, 0), np.random.default_rng(0)
    for values in series[:: 2 if fault == "noise" else 5]:
        if fault == "noise":
            values += values.std(axis=0) * rng.normal(size=values.shape)
        else:
            values[10::25] += 6 * values.std(axis=0)
    model = SGIMME(censor_spikes=False).fit(series)
    assert (model.labels_.max(), model.subgroup_test_.cause) == (1, fault)


def test_real_people_are_recognised_and_planted_subgroups_found(shared):
    people = [values / values.std(axis=0) for values in cni()[:90]]
    first, second = zip(*(np.array_split(values, 2) for values in people), strict=True)
    description, early = describe(as_sample(first), "bold")

    def recognised(one, other):
        return (np.corrcoef(one, other)[:90, 90:].argmax(axis=1) == np.arange(90)).mean()

    plain = recognised(*(description.correlations(as_sample(half)) for half in (first, second)))
    assert recognised(early, description.transform(as_sample(second))) > plain + 0.1
    assert SGIMME(signal="bold").fit(people).labels_.max() == 1
    for values in people[::2]:
        values[:, [1, 4, 8]] += 0.5 * values[:, [6, 9, 2]]
    assert adjusted_rand(SGIMME(signal="bold").fit(people).labels_, np.arange(90) % 2) > 0.8
