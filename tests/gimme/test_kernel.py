import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bids_sgimme import fit_usem
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.workers import SERIAL
from bids_sgimme.gimme.kernel.assess import CANDIDATES, IS_UNSTABLE, STABILITY, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT, INDIVIDUAL
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.simulate import simulate_sgimme
from tests.gimme import oracle

seeds = st.integers(0, 10**6)


def one_person(seed, p):
    design = {"n_people": 1, "n_subgroups": 1, "n_regions": p, "individual_paths": 0}
    sample = simulate_sgimme(random_state=seed, group_paths=2 * p, strength=0.3, **design)
    return next(iter(sample.series.values())).to_numpy(), sample.weights[0] != 0


def as_matrix(table, column, p):
    values = np.zeros((p, 2 * p))
    source, target = (table[end].str[1:].astype(int) - 1 for end in ("source", "target"))
    values[target, source + p * table["lag"]] = table[column]
    return values


@given(seeds, st.integers(4, 8), st.booleans())
def test_fit_agrees_with_the_plain_formulas(seed, p, two_way):
    series, free = one_person(seed, p)
    free[np.nonzero(free[:, p:] & ~np.eye(p, dtype=bool))[0][:1], p:] = False  # a misfit
    free[:, p:] |= np.eye(p, dtype=bool)
    if two_way and free[:, :p].any():
        target, source = np.argwhere(free[:, :p])[0]
        free[source, target] = True
    paths = [(f"V{j % p + 1}", f"V{i + 1}", j // p) for i, j in np.argwhere(free)]
    cov, n = oracle.pair_covariance(series)
    theta = oracle.estimate(free, cov)
    mi, epc = oracle.modification_indices(theta, free, cov, n)

    fit = fit_usem(series, paths)

    assert_allclose(as_matrix(fit.paths, "beta", p), theta, atol=1e-5)
    errors = oracle.standard_errors(theta, free, cov, n)
    assert_allclose(as_matrix(fit.paths, "beta_se", p)[free], errors, rtol=1e-4)
    assert_allclose(as_matrix(fit.modification_indices, "mi", p), mi, rtol=1e-4, atol=1e-4)
    assert_allclose(as_matrix(fit.modification_indices, "epc", p), epc, rtol=1e-3, atol=1e-5)
    for name, value in oracle.fit_indices(theta, free, cov, n).items():
        assert fit.fit[name] == pytest.approx(value, rel=1e-5, abs=1e-6), name


def cohort_of(series):
    correlation = np.corrcoef(np.hstack([series[1:], series[:-1]]).T)
    return Cohort(correlation[None].copy(), np.array([len(series) - 1.0]), SERIAL)


@given(seeds)
def test_changing_paths_one_by_one_ends_where_a_fresh_fit_does(seed):
    series, free = one_person(seed, 6)
    stepwise, fresh = cohort_of(series), cohort_of(series)
    cells = np.random.default_rng(seed).permutation(np.argwhere(free & stepwise.allowed)).tolist()
    for cell, level in [*((c, INDIVIDUAL) for c in cells), *((c, ABSENT) for c in cells[:3])]:
        stepwise.set_path(stepwise.everyone, *cell, level)
        assert len(stepwise.assess(stepwise.everyone, CANDIDATES | WEIGHTS)) == 1
    fresh.set_levels(stepwise.level)
    fresh.assess(fresh.everyone, CANDIDATES | WEIGHTS)
    assert_allclose(stepwise.model.theta, fresh.model.theta, atol=1e-7)
    assert_allclose(stepwise.scores.mi, fresh.scores.mi, rtol=1e-5, atol=1e-6)


def test_instability_is_an_eigenvalue_with_a_real_part_past_one():
    verdicts = []
    for seed in range(60):
        design = {"n_people": 1, "n_subgroups": 1, "n_regions": 5, "group_paths": 9}
        sample = simulate_sgimme(random_state=seed, individual_paths=0, **design)
        cohort = cohort_of(sample.series["sub-01"].to_numpy())
        cohort.set_levels((INDIVIDUAL * (sample.weights != 0)).astype(np.int8))
        cohort.assess(cohort.everyone, WEIGHTS | STABILITY)
        blocks = np.split(cohort.scores.beta[0] * (sample.weights[0] != 0), 2, axis=1)
        verdicts.append(max(np.linalg.eigvals(block).real.max() for block in blocks) >= 1)
        assert cohort.scores.flags[0, IS_UNSTABLE] == verdicts[-1]
    assert 0 < sum(verdicts) < len(verdicts)


def as_path(target, source):
    return source.removesuffix("lag"), target, int(source.endswith("lag"))


@pytest.mark.parametrize("name", ["ar-only", "acyclic", "cyclic", "real-cyclic"])
def test_single_fit_matches_lavaan(shared, name):
    lavaan = json.loads((shared / "reference" / "lavaan" / f"{name}.json").read_text())
    series = pd.read_csv(shared / "reference/gimme/inputs" / lavaan["input"], sep="\t")
    fit = fit_usem(series, [as_path(*text.split("~")) for text in lavaan["free_besides_ar"]])

    for index in ("chisq", "df", "npar", "rmsea", "srmr", "nnfi", "cfi", "logl", "aic", "bic"):
        assert fit.fit[index] == pytest.approx(lavaan["fit"][index], rel=1e-3), index
    keys = ["source", "target", "lag"]
    estimates = {
        "beta": "est",
        "beta_se": "se",
        "beta_std": "est_std",
        "se": "se_std",
        "z": "z_std",
    }
    for ours, theirs, columns in (
        (fit.paths, lavaan["estimates"], estimates),
        (fit.modification_indices, lavaan["modification_indices"], {"mi": "mi", "epc": "epc"}),
    ):
        rows = [r for r in theirs if r["op"] == "~" and r["lhs"] in series and r["rhs"] != r["lhs"]]
        assert len(rows) == len(ours)
        ours = ours.set_index(keys).loc[[as_path(row["lhs"], row["rhs"]) for row in rows]]
        for column, field in columns.items():
            # lavaan stops its optimiser early, which shows in values that are nearly zero.
            assert_allclose(ours[column], [row[field] for row in rows], rtol=1e-3, atol=1e-6)


def test_unknown_and_unidentified_paths_are_refused():
    series = np.random.default_rng(0).normal(size=(80, 2))
    with pytest.raises(UsageError, match="V9"):
        fit_usem(series, [("V9", "V1", 0)])
    everything = [(a, b, lag) for a, b in (("V1", "V2"), ("V2", "V1")) for lag in (0, 1)]
    with pytest.raises(DataError, match="not identified"):
        fit_usem(series, everything)
