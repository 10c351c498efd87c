"""Whole searches beside R gimme 10.0, compared through the files that both write."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from bids_sgimme import SGIMME
from bids_sgimme.gimme.results.dynamics import portmanteau

KEY = ["file", "lhs", "op", "rhs", "level"]
KNOWN = dict(zip([f"sub-0{k}" for k in range(1, 9)], [1, 1, 1, 2, 2, 2, 2, 3], strict=True))
STRICTER = {"rmsea_cutoff": 0.1, "srmr_cutoff": 0.07, "nnfi_cutoff": 0.9, "cfi_cutoff": 0.97}
#: name → input, people, and the settings that differ from R's defaults with stop="standard"
RUNS = {
    "small-var": ("small", slice(16), {"model": "var"}),
    "small-paths": ("small", slice(16), {"exogenous": "V6", "paths": "V2 ~ V1"}),
    "censored-standard": ("censored", slice(16), {"subgroups": True}),
    "fixed": ("tiny", slice(2, 6), {"paths": "B ~ 0.3*A"}),
    "noar": ("tiny", slice(5), {"ar": False}),
    # R's mean_center_mult centres the product and not its factors, which changes no path.
    "products": (
        *("tiny", slice(5)),
        {"exogenous": "E", "products": ["A*E", "Blag*E"], "stop": "significance", "alpha": 0.5},
    ),
    "confirm": ("tiny", slice(8), {"subgroups": True, "confirm_subgroups": KNOWN}),
    "hybrid": ("tiny", slice(8), {"subgroups": True, "model": "hybrid"}),
    "ind": ("tiny", slice(4), {"scope": "individual", "stop": "model fit"}),
    "gaps": ("gaps", slice(4), {}),
    "direction": ("tiny", slice(8), {"direction_cutoff": 0.9}),
    "unpromoted": ("tiny", slice(3), {"group_correction": 1e-12}),
}
#: In these a promotion to the group made R lose the paths of a subgroup.
LOSSY = {
    "fdr": {"group_correction": "fdr", "individual_correction": "fdr", "stop": "significance"},
    "cutoffs": STRICTER
    | {"n_excellent": 3, "group_correction": "paths", "alpha": 0.1, "group_cutoff": 0.6}
    | {"subgroup_cutoff": 0.51, "subgroup_features": "lagged"},
    "contemp": {"subgroup_features": "contemporaneous", "subgroup_method": "fast-greedy"}
    | {"similarity_threshold": 0.25, "group_correction": 0.001},
}


def as_r(series, **settings):
    return SGIMME(**{"as_published": True, "subgroups": False} | settings).fit(series)


def expected(reference, name):
    folder = reference(name)
    if (folder / "paths.tsv").exists():
        return [pd.read_csv(folder / f"{table}.tsv", sep="\t") for table in ("paths", "fit")]
    return [pd.read_csv(folder / f"{table}.csv") for table in ("indivPathEstimates", "summaryFit")]


def keyed(paths):
    paths, swap = paths.copy(), (paths["op"] == "~~") & (paths["lhs"] > paths["rhs"])
    paths.loc[swap, ["lhs", "rhs"]] = paths.loc[swap, ["rhs", "lhs"]].to_numpy()
    return paths.set_index(KEY).sort_index()


@pytest.mark.parametrize("name", RUNS)
def test_paths_and_fit_are_those_of_r(reference, people, name):
    source, chosen, settings = RUNS[name]
    model = as_r(dict(list(people(source).items())[chosen]), **settings)
    tables, (paths, fit) = model.r_tables(), expected(reference, name)
    ours, theirs = keyed(tables["indivPathEstimates.csv"]), keyed(paths)

    assert list(ours.columns) == list(theirs.columns)
    assert list(ours.index) == list(theirs.index)
    np.testing.assert_allclose(ours[["beta", "beta.std"]], theirs[["beta", "beta.std"]], atol=1e-4)
    free = ours["se"].notna()
    assert (~free).sum() == (4 if name == "fixed" else 0)
    np.testing.assert_allclose(ours["se"][free], theirs["se"][free], rtol=1e-3)
    own = tables["summaryFit.csv"]
    assert list(own.columns) == list(fit.columns)
    assert list(own["status"]) == list(fit["status"])
    numbers = fit.columns.drop(["file", "status", "modularity"], errors="ignore")
    np.testing.assert_allclose(own[numbers].astype(float), fit[numbers], atol=1.1e-3)


def test_hybrid_is_rs_except_where_two_paths_tie_exactly(reference, people):
    # V4 ~ V2lag and V2 ~~ V4 are equivalent for five people, and rounding error decides in R.
    model = as_r(people("small"), model="hybrid", multiple_solutions=True)
    paths, fit = expected(reference, "small-hybrid")
    ours, theirs = keyed(model.r_tables()["indivPathEstimates.csv"]), keyed(paths)
    summary, found = model.solutions_.summary, model.solutions_.paths
    tied = set(summary.query("solution > 1 and group_solution == 1")["participant_id"])
    assert tied == {"sub-09", "sub-10", "sub-13", "sub-14", "sub-16"}
    for name, chisq in zip(fit["file"], fit["chisq"], strict=True):
        if name not in tied:
            assert list(ours.loc[name].index) == list(theirs.loc[name].index)
            np.testing.assert_allclose(ours.loc[name, "z"], theirs.loc[name, "z"], rtol=1e-3)
        directed = paths.query("file == @name and op == '~'")
        same = [
            number
            for number, own in found.query("participant_id == @name").groupby("solution")
            if set(own["target"] + own["source"] + own["lag"].map({0: "", 1: "lag"}))
            == set(directed["lhs"] + directed["rhs"])
        ]
        own = summary[(summary["participant_id"] == name) & summary["solution"].isin(same)]
        assert list(own["chisq"]) == pytest.approx([chisq], abs=1e-3)


def test_full_information_gives_rs_similarities(reference, people):
    model = as_r(people("censored"), subgroups=True)
    theirs = pd.read_csv(reference("censored-standard") / "similarity.tsv", sep="\t")
    np.testing.assert_array_equal(model.similarity_, theirs.iloc[:, -16:])


@pytest.mark.parametrize("name", LOSSY)
def test_corrections_and_subgroup_options_are_those_of_r(reference, people, name):
    model = as_r(people("tiny"), subgroups=True, **LOSSY[name])
    paths, fit = expected(reference, name)
    folder = reference(name)
    np.testing.assert_array_equal(
        model.similarity_, np.loadtxt(folder / "similarityMatrix.csv", delimiter=",")
    )
    assert adjusted_rand_score(model.labels_, fit["sub_membership"]) == 1
    assert model.modularity_ == pytest.approx(fit["modularity"][0], abs=1e-4)
    ours, theirs = keyed(model.r_tables()["indivPathEstimates.csv"]), keyed(paths)
    intact = ["sub-01", "sub-02", "sub-03", "sub-04"]
    assert list(ours.loc[intact].index) == list(theirs.loc[intact].index)


def test_a_forbidden_path_gives_rs_weights(reference, people):
    # R stops with an error before its tables, but after each person's matrices.
    tables = as_r(dict(list(people("tiny").items())[2:6]), paths="D ~ 0*Alag").r_tables()
    files = sorted(reference("forbidden").glob("individual/*BetasStd.csv"))
    assert len(files) == 4
    for path in files:
        ours = tables[f"individual/{path.name}"].set_index("")
        np.testing.assert_allclose(ours, pd.read_csv(path, index_col=0), atol=1.1e-4)
        assert ours.loc["D", "Alag"] == 0


def test_the_pooled_model_is_that_of_aggsem(reference, people):
    model = as_r(people("tiny", 4), scope="pooled")
    folder, tables = reference("agg"), model.r_tables()
    for name in ("allBetas.csv", "allStdErrors.csv", "allPsi.csv", "allPsiUnstd.csv"):
        theirs = pd.read_csv(folder / name, index_col=0)
        np.testing.assert_allclose(tables[name].set_index(""), theirs, atol=1.1e-4, err_msg=name)
    theirs = pd.read_csv(folder / "summaryFit.csv")
    assert model.participants_["chisq"][0] == pytest.approx(theirs["chisq"][0], abs=1e-3)


def test_whiteness_tests_are_those_of_r(reference):
    folder = reference("confirm")
    residuals = pd.read_csv(folder / "residuals-sub-01.csv").to_numpy()
    tests = pd.DataFrame(portmanteau([residuals], None, 1))
    for name, columns in (
        ("ljung-box", ["ljung_box", "df", "p"]),
        ("box-pierce", ["box_pierce", "df", "box_pierce_p"]),
    ):
        theirs = pd.read_csv(folder / f"{name}-sub-01.csv", index_col=0)
        np.testing.assert_allclose(tests[columns], theirs, rtol=1e-4)


def test_latent_scores_and_paths_are_those_of_r(reference, people):
    syntax = "L1 =~ V1+V2+V3\nL2 =~ V4+V5+V6\nL3 =~ V7+V8+V9"
    model, folder = as_r(people("simDataLV", 4), latent=syntax), reference("lv")
    scores = pd.read_csv(folder / "scores-sub-01.csv")[["L1", "L2", "L3"]]
    own = model.series_["sub-01"][1:]
    np.testing.assert_allclose(own - own.mean(), scores - scores.mean(), atol=1e-6)
    tables, (paths, _) = model.r_tables(), expected(reference, "lv")
    ours, theirs = keyed(tables["indivPathEstimates.csv"]), keyed(paths)
    assert list(ours.index) == list(theirs.index)
    np.testing.assert_allclose(ours["beta"], theirs["beta"], atol=1e-4)

    key, name = ["subj", "lhs", "op", "rhs"], "miiv/indPathEstimates.csv"
    both = tables[name].merge(pd.read_csv(folder / name), on=key, suffixes=("", "_r"))
    assert len(both) == len(tables[name])
    # R keeps one instrument more than it has predictors. With one predictor those are ours.
    same = both[both["sarg.df"] == 1]
    assert len(same) >= 4
    np.testing.assert_allclose(
        same[["est", "se", "sarg"]], same[["est_r", "se_r", "sarg_r"]], rtol=1e-6
    )
    assert ((both["est"] - both["est_r"]).abs() <= both["se_r"]).all()
