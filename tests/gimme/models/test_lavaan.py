"""Single fits with residual covariances or missing values, beside lavaan's."""

import json

import pandas as pd
import pytest

from bids_sgimme import fit_usem


def spelled(paths, pairs):
    sources = paths["source"] + paths["lag"].map({0: "", 1: "lag"})
    return {
        **{
            (t, "~", s): row
            for t, s, row in zip(paths["target"], sources, paths.itertuples(), strict=True)
        },
        **{(row.first, "~~", row.second): row for row in pairs.itertuples()},
    }


@pytest.mark.parametrize(
    "name", ["residual-covariances", "scattered-fiml", "censored-fiml", "cyclic", "real-cyclic"]
)
def test_general_fit_matches_lavaan(shared, name):
    expected = json.loads((shared / f"reference/lavaan/{name}.json").read_text())
    series = pd.read_csv(shared / "reference/gimme/inputs" / expected["input"], sep="\t")
    fit = fit_usem(series, ";".join(expected["free_besides_ar"]), model="hybrid", missing="fiml")

    assert fit.fit["n_pairs"] == expected["n"]
    for index in set(expected["fit"]) - {"baseline.chisq", "baseline.df"}:
        assert fit.fit[index] == pytest.approx(expected["fit"][index], rel=1e-5, abs=1e-8), index
    found = spelled(fit.paths, fit.covariances)
    for row in expected["estimates"]:
        key = (row["lhs"], row["op"], row["rhs"])
        if row["lhs"] == row["rhs"]:
            assert fit.residual_variances[row["lhs"]] == pytest.approx(row["est"], rel=3e-4)
            continue
        own = found.pop(key)
        ours = (
            (own.beta, own.beta_se, own.beta_std, own.se)
            if row["op"] == "~"
            else (own.covariance, own.covariance_se, own.correlation, own.se)
        )
        theirs = [row[column] for column in ("est", "se", "est_std", "se_std")]
        assert ours == pytest.approx(theirs, rel=3e-4, abs=2e-5), key
    assert not found

    candidates = spelled(fit.modification_indices, fit.covariance_indices)
    assert len(candidates) == len(expected["modification_indices"])
    for row in expected["modification_indices"]:
        own = candidates[row["lhs"], row["op"], row["rhs"]]
        assert (own.mi, own.epc) == pytest.approx((row["mi"], row["epc"]), rel=1e-3, abs=1e-3), row
