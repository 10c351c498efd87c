"""The results under the file and column names of R gimme 10.0."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.gimme.inputs.layout import Layout, Term
from bids_sgimme.gimme.kernel.assess import RAW_ERRORS, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT, FIXED
from bids_sgimme.gimme.published import PublishedAnalysis
from bids_sgimme.gimme.results.instruments import latent_path_table, loading_table
from bids_sgimme.gimme.search.published import members_of

FIT = ["chisq", "df", "npar", "pvalue", "rmsea", "srmr", "nnfi", "cfi", "bic", "aic", "logl"]
#: A file's name, its table, and whether it has a header.
File = tuple[str, pd.DataFrame, bool]


def _matrix(values: Floats | Ints, layout: Layout, named: bool = True) -> pd.DataFrame:
    """Lay out targets by columns as R does: lagged ones first, and four decimals."""
    order = np.argsort(layout.lag[: len(layout.columns)] == 0, kind="stable")
    table = pd.DataFrame(values[:, order].round(4), columns=[str(layout.columns[j]) for j in order])
    if named:
        table.insert(0, "", layout.targets)
    return table


def _sources(paths: pd.DataFrame) -> list[str]:
    return [str(Term(*term)) for term in zip(paths["source"], paths["lag"], strict=True)]


def _estimates(analysis: PublishedAnalysis) -> pd.DataFrame:
    names = {"participant_id": "file", "p": "pval", "target": "lhs", "beta_std": "beta.std"}
    names |= {"first": "lhs", "second": "rhs", "covariance": "beta", "correlation": "beta.std"}
    parts = [analysis.paths.assign(op="~", rhs=_sources(analysis.paths))]
    parts += (
        [analysis.covariances().assign(op="~~")] if analysis.data.layout.has_covariances else []
    )
    columns = ["file", "lhs", "op", "rhs", "beta", "beta.std", "se", "z", "pval", "level"]
    table = pd.concat([part.rename(columns=names)[columns] for part in parts])
    table["level"] = table["level"].replace({"individual": "ind", "subgroup": "sub"})
    if analysis.data.settings.finds_subgroups:
        labels = analysis.participants.set_index("participant_id")["subgroup"]
        table["sub_membership"] = table["file"].map(labels)
    return table.sort_values("file", kind="stable")


def _unexplained(analysis: PublishedAnalysis, k: int) -> Floats:
    """Return each target's residual variance over the variance that the model implies."""
    cohort, p, size = (
        analysis.cohort,
        len(analysis.data.layout.targets),
        len(analysis.data.layout.columns),
    )
    theta, psi, past = (
        cohort.model.theta[k],
        np.diag(cohort.model.psi[k]),
        cohort.model.cov[k, p:, p:],
    )
    if cohort.general is not None and cohort.is_general[k]:
        block = cohort.general.values[k, :, size + 1 :]
        block = block[:-1, :-1] - np.outer(block[-1, :-1], block[-1, :-1]) / block[-1, -1]
        psi, past = block[:p, :p], block[p:, p:]
    effects = np.linalg.inv(np.eye(p) - theta[:, :p])
    inner = theta[:, p:size] @ past @ theta[:, p:size].T + psi
    return np.diag(psi) / np.diag(effects @ inner @ effects.T)


def _person(analysis: PublishedAnalysis, k: int, prefix: str) -> Iterator[File]:
    cohort, layout, sd = analysis.cohort, analysis.data.layout, analysis.data.moments.sd
    p, size = len(layout.targets), len(layout.columns)
    held, units = cohort.level[k] != ABSENT, layout.units(sd[[k]])[0]
    raw, standard = cohort.model.theta[k] * units, np.where(held, cohort.scores.beta[k], 0.0)
    errors = np.where(held & (cohort.level[k] != FIXED), cohort.scores.raw_se[k] * units, 0.0)
    matrices = {
        "Betas" if analysis.data.settings.scope == "pooled" else "BetasStd": standard,
        "StdErrors": errors,
    }
    for name, cells, variances in (
        ("Psi", standard, _unexplained(analysis, k)),
        ("PsiUnstd", raw, cohort.model.psi[k] * sd[k, :p] ** 2),
    ):
        matrices[name] = np.eye(p, size) * variances[:, None]
        if layout.has_covariances:
            matrices[name][:, :p] += cells[:, size:] + cells[:, size:].T
    for name, values in matrices.items():
        yield f"{prefix}{name}.csv", _matrix(values, layout), True


def _fit(analysis: PublishedAnalysis, converged: Ints) -> pd.DataFrame:
    people, targets = analysis.participants, analysis.data.layout.targets
    explained = np.full((len(people), len(targets)), np.nan)
    for k in converged:
        explained[k] = 1 - _unexplained(analysis, k)
    parts = [people["participant_id"].rename("file"), people[FIT].round(4)]
    parts += [pd.DataFrame(explained.round(4), columns=targets), people["status"]]
    if analysis.data.settings.finds_subgroups:
        first = [f"{analysis.partition.modularity:.4f}"] + [""] * (len(people) - 1)
        parts += [people["subgroup"].rename("sub_membership"), pd.Series(first, name="modularity")]
    return pd.concat(parts, axis=1)


def _counts(analysis: PublishedAnalysis, people: Ints, prefix: str, named: bool) -> Iterator[File]:
    layout = analysis.data.layout
    counts = (analysis.cohort.level[people] != ABSENT).sum(axis=0)
    yield f"{prefix}PathCountsMatrix.csv", _matrix(counts, layout, named), True
    if layout.has_covariances:
        pairs = counts[:, len(layout.columns) :]
        table = pd.DataFrame(pairs + pairs.T, columns=layout.targets)
        if named:
            table = _matrix(pairs @ np.eye(len(pairs), len(layout.columns)), layout)
        yield f"{prefix}CovCountsMatrix.csv", table, True


def _shared(
    analysis: PublishedAnalysis, estimates: pd.DataFrame, converged: Ints
) -> Iterator[File]:
    yield "indivPathEstimates.csv", estimates, True
    levels = {"group": "count.group", "ind": "count.ind"}
    levels |= {"sub": "count.subgroup"} if analysis.data.settings.finds_subgroups else {}
    counts = estimates.groupby(["lhs", "op", "rhs", "level"]).size().unstack(fill_value=0)
    counts = counts.reindex(columns=list(levels), fill_value=0).rename(columns=levels)
    order = ["count.group", "count.ind"]
    yield "summaryPathCounts.csv", counts.sort_values(order, ascending=False).reset_index(), True
    yield from _counts(analysis, converged, "summary", named=False)
    if analysis.similarity is not None:
        yield "similarityMatrix.csv", analysis.similarity, False
    for people in members_of(analysis.labels) if analysis.divided else ():
        prefix = f"subgroup/subgroup{analysis.labels[people[0]]}"
        yield from _counts(analysis, np.intersect1d(people, converged), prefix, named=True)


def _latent(analysis: PublishedAnalysis) -> pd.DataFrame:
    names = {"participant_id": "subj", "factor": "lhs", "indicator": "rhs", "target": "lhs"}
    names |= {"loading": "est", "beta": "est", "loading_se": "se", "beta_se": "se", "p": "pvalue"}
    names |= {"sargan": "sarg", "sargan_df": "sarg.df", "sargan_p": "sarg.p"}
    paths = latent_path_table(analysis)
    parts = [loading_table(analysis).assign(op="=~"), paths.assign(op="~", rhs=_sources(paths))]
    table = pd.concat([part.rename(columns=names) for part in parts])
    table["z"] = table["est"] / table["se"]
    table["pvalue"] = 2 * ndtr(-table["z"].abs())
    columns = ["subj", "lhs", "op", "rhs", "est", "se", "z", "pvalue", "sarg", "sarg.df", "sarg.p"]
    return table[columns].sort_values("subj", kind="stable")


def r_files(analysis: PublishedAnalysis) -> Iterator[File]:
    """Yield the files that R gimme would leave in its output folder."""
    cohort, estimates = analysis.cohort, _estimates(analysis)
    converged = cohort.assess(cohort.everyone, WEIGHTS | RAW_ERRORS)
    pooled = analysis.data.settings.scope == "pooled"
    yield "summaryFit.csv", _fit(analysis, converged), True
    if pooled:
        table = estimates.drop(columns=["beta", "level"]).rename(columns={"beta.std": "est.std"})
        yield "allPathEstimates.csv", table, True
    else:
        yield from _shared(analysis, estimates, converged)
    for k in converged.tolist():
        yield from _person(
            analysis, k, ("" if pooled else "individual/") + analysis.data.sample.ids[k]
        )
    if (responses := analysis.data.responses) is not None:
        for name, own in responses.groupby("participant_id"):
            table = own.pivot(index="seconds", columns="event", values="response").reset_index()
            yield f"individual/{name}EstRF.csv", table, True
    if analysis.data.settings.latent:
        yield "miiv/indPathEstimates.csv", _latent(analysis), True
