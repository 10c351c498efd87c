"""How well people's networks predict, recognise and recover them, beside their peers.

python -m benchmarks.networks [PART...] [--seed N]

mlVAR is run where ``Rscript`` has it.
"""

import argparse
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.connectome import ConnectivityMeasure
from scipy.stats import ttest_ind
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import SHARED, cpu_seconds, run_process
from bids_sgimme import SGIMME
from bids_sgimme.core.series import as_sample
from bids_sgimme.gimme.description import describe
from bids_sgimme.gimme.shared_model import measure_people
from tests.gimme import held_out
from tests.gimme.designs import abide_cc200, cni

Row = dict[str, object]

MLVAR = """
suppressMessages(library(mlVAR))
data <- read.csv(commandArgs(TRUE)[1])
items <- setdiff(names(data), c("id", "day", "beep"))
before <- proc.time()
fit <- mlVAR(data, items, "id", dayvar = "day", beepvar = "beep", temporal = "orthogonal",
             contemporaneous = "orthogonal", scaleWithin = TRUE, verbose = FALSE)
seconds <- sum((proc.time() - before)[1:2])
weights <- t(sapply(fit$results$Beta$subject, function(own) c(t(own[, , 1]))))
write.table(cbind(fit$IDs, weights), commandArgs(TRUE)[2], row.names = FALSE, col.names = FALSE)
cat("\\n", seconds, "\\n")
"""


def _standardised(people: list[np.ndarray]) -> list[np.ndarray]:
    return [(x - x.mean(axis=0)) / x.std(axis=0) for x in people]


def _scans() -> dict[str, list[np.ndarray]]:
    abide = abide_cc200()[0][::2]
    qtab = sorted((SHARED / "data" / "qtab_movie" / "series").glob("sub-*.npy"))
    return {
        "CNI, 11 regions": cni(),
        "ABIDE, 12 regions": [x[:, :12] for x in abide],
        "ABIDE, 40 regions": [x[:, :40] for x in abide],
        "QTAB, 48 regions": [np.load(path).astype(float) for path in qtab],
    }


def scans(rng: np.random.Generator) -> Iterator[Row]:
    """Predict each region from the others, in the last third of each scan."""
    for name, people in _scans().items():
        training, test = held_out.thirds(people)
        own = np.array([np.corrcoef(x.T) for x in training])
        tangent = ConnectivityMeasure(kind="tangent").fit(_standardised(training))
        networks = {
            "ours": held_out.as_matrices(SGIMME(signal="bold").fit(training).networks_, 0),
            "group": held_out.partial_correlations(0 * own + own.mean(axis=0)),
            "half own": held_out.partial_correlations((own + own.mean(axis=0)) / 2),
            "nilearn's mean": held_out.partial_correlations(0 * own + tangent.mean_),
        }
        r2 = pd.DataFrame(
            {k: map(held_out.r2_from_others, own, test) for k, own in networks.items()}
        )
        yield {
            "data": name,
            **r2.mean(),
            "% above the group": 100 * (r2["ours"] > r2["group"]).mean(),
        }


def _mlvar(people: list[list[np.ndarray]]) -> tuple[np.ndarray, float] | None:
    """Return each person's weights, NaN for those whom mlVAR leaves out, and its CPU seconds."""
    probe = ["Rscript", "-e", "library(mlVAR)"]
    if (
        not shutil.which("Rscript")
        or subprocess.run(probe, capture_output=True, check=False).returncode
    ):
        return None
    days = [
        pd.DataFrame(day).add_prefix("V").assign(id=k, day=d, beep=np.arange(len(day)) + 1)
        for k, own in enumerate(people)
        for d, day in enumerate(own)
    ]
    with tempfile.TemporaryDirectory() as name:
        script, data, out = (Path(name, file) for file in ("run.R", "data.csv", "weights.txt"))
        script.write_text(MLVAR)
        pd.concat(days).to_csv(data, index=False, na_rep="NA")
        seconds = float(run_process(["Rscript", script, data, out]).output.split()[-1])
        weights = pd.read_csv(out, sep=" ", header=None, index_col=0).reindex(range(len(people)))
    p = people[0][0].shape[1]
    return weights.to_numpy().reshape(-1, p, p), seconds


def held_out_days(name: str) -> Iterator[tuple[SGIMME, list, list]]:
    """Hold out each day of four in turn; yield the fit, its days, and the held-out pairs."""
    people = held_out.diary_days(name)
    for fold in range(4):
        training = [[day for k, day in enumerate(own) if k % 4 != fold] for own in people]
        model = SGIMME().fit(training)
        kept = np.flatnonzero(model.participants_["status"] != "excluded")
        test = [held_out.standardised_pairs(people[k][fold::4], training[k]) for k in kept]
        yield model, [training[k] for k in kept], test


def diaries(rng: np.random.Generator) -> Iterator[Row]:
    """Forecast every fourth day from a fit to the others."""
    folds = ((name, *fold) for name in held_out.DIARIES for fold in held_out_days(name))
    for name, model, training, test in folds:
        now, before = map(
            np.vstack, zip(*map(held_out.standardised_pairs, training, training), strict=True)
        )
        ours = held_out.as_matrices(model.networks_, 1)
        methods = {
            "ours": (ours, cpu_seconds(lambda own=training: SGIMME().fit(own).networks_, 3)),
            "one pooled VAR": (np.zeros_like(ours) + np.linalg.lstsq(before, now)[0].T, np.nan),
            "mlVAR": _mlvar(training),
        }
        for method, found in methods.items():
            if found is not None:
                each = [
                    held_out.forecast_r2(w, *own) for w, own in zip(found[0], test, strict=True)
                ]
                r2, by_item = np.nanmean(each, axis=0)
                yield {"data": f"{name}: {method}", "R²": r2, "by item": by_item, "CPU s": found[1]}


def _features(training: list[np.ndarray], *others: list[np.ndarray]) -> dict[str, list[np.ndarray]]:
    """Fit each description to some people, and describe them and others by it."""
    samples = (training, *others)
    model = SGIMME(signal="bold", subgroups=False).fit(training)
    features = {"ours": [model.transform(own).to_numpy() for own in samples]}
    options = {"vectorize": True, "discard_diagonal": True}
    for name, kind, prepare in (
        ("tangent", "tangent", _standardised),
        ("tangent, with amplitudes", "tangent", list),
        ("correlations", "correlation", _standardised),
    ):
        measure = ConnectivityMeasure(kind=kind, **options).fit(prepare(training))
        features[name] = [measure.transform(prepare(own)) for own in samples]
    return features


def recognition(rng: np.random.Generator) -> Iterator[Row]:
    """Recognise 150 unseen people of ABIDE from the other half of their scan, at 15 regions."""
    people = abide_cc200()[0]
    for _ in range(5):
        regions, order = rng.permutation(47)[:15], rng.permutation(len(people))
        drawn = [people[k][:, regions] for k in order[:300]]
        halves = zip(*(np.array_split(x, 2) for x in drawn[150:]), strict=True)
        found = _features(drawn[:150], *map(list, halves))
        yield {"data": "% recognised"} | {
            k: held_out.recognised(*own[1:]) for k, own in found.items()
        }


def autism(rng: np.random.Generator) -> Iterator[Row]:
    """Classify unseen people of ABIDE, at 40 regions."""
    series, people = abide_cc200()
    series, autistic = [x[:, :40] for x in series], (people["diagnosis"] == "autism").to_numpy()
    classifiers = {
        "ridge": RidgeClassifierCV(np.logspace(-1, 5, 7)),
        "scaled logistic": make_pipeline(StandardScaler(), LogisticRegression(C=0.01)),
    }
    folds = StratifiedKFold(4, shuffle=True, random_state=rng.integers(2**31))
    for seen, unseen in folds.split(autistic, autistic):
        found = _features([series[k] for k in seen], [series[k] for k in unseen])
        for name, classifier in classifiers.items():
            scores = {
                kind: classifier.fit(before, autistic[seen]).decision_function(after)
                for kind, (before, after) in found.items()
            }
            yield {"data": f"AUC, {name}"} | {
                k: roc_auc_score(autistic[unseen], s) for k, s in scores.items()
            }


def recovery(rng: np.random.Generator) -> Iterator[Row]:
    """Estimate simulated random effects."""
    designs = {
        "20 time points": {"length": 20},
        "60": {},
        "150": {"length": 150},
        "60, ratings and gaps": {"ratings": True},
        "150, ratings and gaps": {"length": 150, "ratings": True},
    }
    for name, design in designs.items():
        for seed in rng.integers(2**31, size=10):
            series, weights, partial = held_out.random_effects(seed, **design)
            networks = SGIMME().fit(series).networks_
            yield {
                "data": name,
                "RMSE, lag 1": np.sqrt(np.mean((held_out.as_matrices(networks, 1) - weights) ** 2)),
                "% covered, lag 1": 100 * held_out.coverage(networks, 1, weights),
                "% covered, lag 0": 100 * held_out.coverage(networks, 0, partial),
            }


def _shared_weights(people: list[np.ndarray]) -> "pd.Series[float]":
    paths = SGIMME(signal="bold").fit(people).paths_.query("level == 'group' and source != target")
    ends = np.sort(paths[["source", "target"]].to_numpy(str), axis=1)
    return paths.groupby([ends[:, 0], ends[:, 1]])["beta_std"].mean()


def one_fewer(rng: np.random.Generator) -> Iterator[Row]:
    """Leave out each of 15 of 60 real people in turn, and report the worst change."""
    for name, everyone in (("CNI", cni()), ("ABIDE", [x[:, :12] for x in abide_cc200()[0]])):
        for draw in range(2):
            people = [everyone[k] for k in rng.permutation(len(everyone))[:60]]
            whole = _shared_weights(people)
            others = [_shared_weights(people[:k] + people[k + 1 :]) for k in range(15)]
            yield {
                "data": f"{name}, draw {draw + 1}",
                "% of pairs kept": min(100 * whole.index.isin(own.index).mean() for own in others),
                "change of a mean weight": max((own - whole).abs().max() for own in others),
            }


def dimensions(rng: np.random.Generator) -> Iterator[Row]:
    """Count the reliable dimensions, also where the halves of a scan are two people's."""
    for name, people in _scans().items():
        halves = [np.array_split(x, 2) for x in _standardised(people)]
        mixed = [[halves[k][0], halves[j][1]] for k, j in enumerate(rng.permutation(len(people)))]
        found, chance = (
            SGIMME(signal="bold", subgroups=False).fit(own).dimension_summary_
            for own in (people, mixed)
        )
        reliability = found["reliability"].agg(["min", "max"]).add_suffix(" reliability")
        yield {"data": name, "found": len(found), **reliability, "when mixed": len(chance)}


def lengths(rng: np.random.Generator) -> Iterator[Row]:
    """Cut half of the people's scans to half their length, and test the halves by Welch's t."""
    for name, people in (("CNI", cni()), ("ABIDE", [x[:, :12] for x in abide_cc200()[0][::4]])):
        for _ in range(15):
            short = rng.permutation(len(people)) % 2 == 1
            cut = as_sample(
                [x[: len(x) // 2] if own else x for x, own in zip(people, short, strict=True)]
            )
            description, strengths = describe(cut, "bold")
            tables = measure_people(description, cut, {}, np.arange(len(people)))
            tests = {
                kind: ttest_ind(table[short], table[~short], equal_var=False).pvalue
                for kind, table in ({"strengths": strengths} | tables).items()
            }
            yield {"data": f"{name}: % at p < .05"} | {
                k: 100 * np.mean(p < 0.05) for k, p in tests.items()
            }


PARTS = {
    part.__name__: part
    for part in (scans, diaries, recognition, autism, recovery, one_fewer, dimensions, lengths)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--seed", type=int, default=700_000)
    options = parser.parse_args()
    for name in options.parts:
        rows = PARTS[name](np.random.default_rng(options.seed))
        table = pd.DataFrame(rows).groupby("data", sort=False).mean()
        print(table.round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
