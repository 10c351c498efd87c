"""Relatives resemble each other, which must not pass for an effect of what they share."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from bids_sgimme.comparison.measures import compare_measures
from bids_sgimme.comparison.prediction import held_out_folds
from bids_sgimme.comparison.sandwich import Sandwich, estimate
from bids_sgimme.gimme.evidence.associations import compare_subgroups
from bids_sgimme.gimme.evidence.contrasts import beats_permuted_labels

FEW = {"n_permutations": 99}
UNEQUAL = [1, 2, 2, 3, 5] * 6


def relatives(seed, sizes=UNEQUAL, n_measures=4, shared_labels=True):
    rng, families = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    ids, n = [f"s{k:03}" for k in range(len(families))], len(families)
    labels = rng.permutation(len(sizes))[families] if shared_labels else rng.permutation(n)
    people = {
        "family_id": families,
        "dx": np.where(labels % 2, "b", "a"),
        "age": rng.normal(size=n),
    }
    values = rng.normal(size=(len(sizes), n_measures))[families] + rng.normal(size=(n, n_measures))
    return pd.DataFrame(values, ids).add_prefix("m"), pd.DataFrame(people, ids)


def clustered(formula, table, **options):
    settings = {"groups": table["family_id"], **options}
    return smf.ols(formula, table).fit(cov_type="cluster", cov_kwds=settings)


def test_errors_in_twins_are_statsmodels_with_the_exact_small_sample_factor():
    measures, people = relatives(0, sizes=[2] * 30, n_measures=1)
    row = compare_measures(measures, people, "dx", **FEW).table.iloc[0]
    fit = clustered("m0 ~ dx", measures.join(people), use_correction=False)
    assert row["effect"] == pytest.approx(fit.params["dx[T.b]"])
    assert row["se"] == pytest.approx(fit.bse["dx[T.b]"] * np.sqrt(30 / 28))


@pytest.mark.parametrize("shared_labels", [True, False])
def test_errors_in_unequal_families_are_statsmodels(shared_labels):
    measures, people = relatives(1, sizes=UNEQUAL * 10, shared_labels=shared_labels)
    found = compare_measures(measures, people, "dx", ["age"], **FEW)
    fits = [clustered(f"{name} ~ dx + age", measures.join(people)) for name in measures]
    assert_allclose(found.table["effect"], [fit.params["dx[T.b]"] for fit in fits])
    assert_allclose(found.table["se"], [fit.bse["dx[T.b]"] for fit in fits], rtol=0.005)
    assert found.design.n_families == 300


def test_permuted_statistics_are_those_of_a_refit():
    measures, people = relatives(2, shared_labels=False)
    contrast = compare_measures(measures, people, "dx", ["age"], **FEW).design.contrasts[0]
    own, sandwich = estimate(contrast, measures.to_numpy()), Sandwich(contrast)
    weights = sandwich.weights(contrast.adjusted(contrast.tested)[:, None])
    assert_allclose(np.hstack([*sandwich.statistics(weights, own)])[0], own.table["t"], rtol=1e-4)
    folds = held_out_folds(contrast, np.random.default_rng(0))[0]
    assert pd.Series(folds).groupby(people["family_id"].to_numpy()).nunique().max() == 1


def test_labels_dealt_to_families_are_no_finding():
    found = []
    for seed in range(40):
        measures, people = relatives(seed, n_measures=50)
        results = [
            compare_measures(measures, people, "dx", family=f, **FEW) for f in ("auto", None)
        ]
        labels, families = (people["dx"] == "b").to_numpy() + 1, people["family_id"].to_numpy()
        paths = beats_permuted_labels(measures.to_numpy(), labels, 0.05, 0, families)
        p = [results[0].omnibus_p, results[0].prediction["p"][0], results[1].omnibus_p]
        found.append([paths.any(), *np.less_equal(p, 0.05)])
    *respected, ignored = np.mean(found, axis=0)
    assert max(respected) <= 0.125 and ignored > 0.9


def test_phenotypes_of_families_do_not_tell_their_subgroups_apart():
    measures, people = relatives(3, n_measures=40)
    table = measures.groupby(people["family_id"]).transform("first")
    table = table.join((table > 0).add_prefix("high_")).assign(family_id=people["family_id"])
    labels = (people["dx"] == "b") + 1
    respected, ignored = (
        compare_subgroups(labels, table, family=f)["p"][:80] for f in ("auto", None)
    )
    assert (respected <= 0.05).mean() < 0.12 < (ignored <= 0.05).mean()


def test_an_effect_within_families_is_found_and_one_family_is_refused():
    measures, people = relatives(4, sizes=[2] * 20)
    people["dx"] = ["a", "b"] * 20
    measures["m1"] += 1.5 * (people["dx"] == "b")
    assert compare_measures(measures, people, "dx").omnibus_p < 0.01
    with pytest.raises(ValueError, match="one or two families"):
        compare_measures(measures, people.assign(dx=["a"] * 38 + ["b"] * 2), "dx")


def test_without_a_test_the_mean_is_compared_with_zero():
    measures, people = relatives(5, sizes=[2] * 20, n_measures=1)
    row = compare_measures(measures, people, **FEW).table.iloc[0]
    means = measures["m0"].groupby(people["family_id"]).mean()
    assert [row["effect"], row["se"]] == pytest.approx([means.mean(), means.sem()])
