import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bids_sgimme import SGIMME
from bids_sgimme.core.series import as_sample
from bids_sgimme.core.workers import SERIAL
from bids_sgimme.gimme.inputs.moments import compute_moments
from bids_sgimme.gimme.kernel.model import ABSENT, GROUP
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.individual import IndividualSearch
from bids_sgimme.settings.gimme import Gimme

KEYS = ["participant_id", "source", "target", "lag"]


class Reference:
    def __init__(self, shared, run):
        root = shared / "reference" / "gimme"
        files = sorted((root / "inputs" / run.split("-")[0]).glob("sub-*.tsv"))
        self.series = {path.stem: pd.read_csv(path, sep="\t") for path in files}
        self.folder = root / run
        self.fit = self.read("fit")
        paths = self.read("paths").rename(columns={"file": "participant_id", "lhs": "target"})
        lagged = paths["rhs"].str.endswith("lag")
        self.paths = paths.assign(source=paths["rhs"].str.removesuffix("lag"), lag=lagged * 1)

    def read(self, name):
        return pd.read_csv(self.folder / f"{name}.tsv", sep="\t")

    def agreement(self, paths):
        both = self.paths[KEYS].merge(paths[KEYS], how="outer", indicator=True)
        return (both["_merge"] == "both").groupby(both["participant_id"]).mean().mean()

    def assert_same_subgroups(self, model, similarity_within=0):
        assert_allclose(model.similarity_, self.read("similarity"), rtol=0, atol=similarity_within)
        assert_array_equal(model.labels_, self.fit["sub_membership"])


def group_paths(paths):
    return set(paths.loc[paths["level"] == "group", KEYS[1:]].itertuples(index=False))


@pytest.mark.parametrize(
    ("run", "arguments"),
    [("ts-default", {"subgroups": False, "stop": "model fit"}), ("small-standard", {})],
)
def test_everything_matches(shared, run, arguments):
    r = Reference(shared, run)
    model = SGIMME(as_published=True, **arguments).fit(r.series)
    assert r.agreement(model.paths_) == 1
    both = model.paths_.merge(r.paths, on=KEYS, suffixes=("", "_r"))
    assert_array_equal(both["level"].str[:3], both["level_r"].str[:3])
    for ours, theirs in (
        ("beta", "beta_r"),
        ("beta_std", "beta.std"),
        ("se", "se_r"),
        ("z", "z_r"),
    ):
        assert_allclose(both[ours], both[theirs], rtol=1e-3, atol=1e-5)
    for index in ("chisq", "df", "npar", "rmsea", "srmr", "nnfi", "cfi", "aic", "bic", "logl"):
        assert_allclose(model.participants_[index], r.fit[index], rtol=1e-3, atol=1e-4)
    assert_array_equal(model.participants_["status"], r.fit["status"])
    if model.subgroups:
        r.assert_same_subgroups(model)
        assert model.modularity_ == pytest.approx(r.fit["modularity"][0], abs=1e-4)


def test_the_authors_sample_matches(shared):
    r = Reference(shared, "simData-subgroup")
    model = SGIMME(as_published=True, stop="model fit").fit(r.series)
    r.assert_same_subgroups(model)
    assert group_paths(model.paths_) == group_paths(r.paths)
    assert r.agreement(model.paths_) >= 0.99
    guarded = SGIMME(search="published", stop="model fit").fit(r.series)
    pd.testing.assert_frame_equal(guarded.paths_, model.paths_)


def test_dropping_censored_pairs_gives_the_same_paths(shared):
    r = Reference(shared, "censored-standard")
    model = SGIMME(search="published").fit(r.series)
    r.assert_same_subgroups(model, similarity_within=1)
    assert r.agreement(model.paths_) == 1


def test_real_data_match_in_subgroups_and_in_the_individual_search(shared):
    r = Reference(shared, "cni-standard")
    r.assert_same_subgroups(SGIMME(as_published=True).fit(r.series))

    sample = as_sample(r.series)
    moments, _ = compute_moments(sample, SERIAL)
    cohort, names = Cohort(moments.correlation, moments.n_pairs, SERIAL), sample.variables
    for source, target, lag in group_paths(r.paths):
        column = names.index(source) + lag * len(names)
        cohort.set_path(cohort.everyone, names.index(target), column, GROUP)
    IndividualSearch(cohort, Gimme()).run()
    rows = [
        (sample.ids[k], names[j % len(names)], names[i], j // len(names))
        for k, i, j in np.argwhere(cohort.level != ABSENT)
    ]
    assert r.agreement(pd.DataFrame(rows, columns=KEYS)) >= 0.98
