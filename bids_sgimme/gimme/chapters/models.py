"""The report's chapters on what the model's settings add."""

from collections.abc import Callable

from bids_sgimme.gimme.glossary import GLOSSARY
from bids_sgimme.gimme.plots.layout import MOST_DRAWN
from bids_sgimme.gimme.plots.models import (
    sketch_covariances,
    sketch_responses,
    summarise_pairs,
)
from bids_sgimme.gimme.plots.networks import summarise_paths
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, listing, sketched
from bids_sgimme.report.wording import counted
from bids_sgimme.study.report import noun_of

_WEIGHT = ("n", "mean", "sd")


def _covariances(saved: Saved) -> Chapter:
    table = saved.table("covariances", ("first", "second"))
    pairs = summarise_pairs(table)
    if pairs.empty:
        return Chapter("Residual covariances", ["Nobody has a residual covariance."])
    regions = [v for v in saved.summary["Variables"] if v not in saved.summary["Exogenous"]]
    shared, count = int((pairs["level"] == "group").sum()), len(saved.table("fit"))
    finding = (
        f"The group shares {counted(shared, 'residual covariance')}; "
        f"{len(pairs[['first', 'second']].drop_duplicates()) - shared} more occur in some people."
    )
    if not saved.summary["Settings"]["plot_individual_paths"]:
        table = table[table["level"] != "individual"]
    caption = "Shared residual covariances, and the individual ones that a fifth of people have."
    pictures = []
    if len(regions) <= MOST_DRAWN:
        pictures = [sketched("covariances", caption, sketch_covariances(table, regions, count))]
    headings = GLOSSARY.headed("first", "second", "level", *_WEIGHT, mean="Mean correlation")
    return Chapter(
        "Residual covariances",
        [finding],
        "A covariance has no direction: the two series move together within a time point.",
        pictures,
        [listing("Residual covariances", pairs, headings)],
    )


def _inputs(saved: Saved) -> Chapter:
    paths = summarise_paths(saved.table("paths"))
    paths = paths[paths["source"].isin(saved.summary["Exogenous"])]
    shared = int((paths["level"] == "group").sum())
    findings = [f"The group shares {counted(shared, 'path')} from exogenous variables."]
    text = (
        f"These only predict: {', '.join(saved.summary['Exogenous'])}. A path from A_by_B says "
        "that the effect of A on the target changes with B."
    )
    headings = GLOSSARY.headed("source", "target", "lag", "level", *_WEIGHT)
    table = listing("Paths from exogenous variables", paths, headings)
    return Chapter("Exogenous variables", findings, text, listings=[table])


def _responses(saved: Saved) -> Chapter:
    table, findings, pictures = saved.table("responses", ("event",)), [], []
    peaks = table.loc[table.groupby(["event", "participant_id"])["response"].idxmax()]
    for k, (event, own) in enumerate(peaks.groupby("event"), 1):
        found = own.dropna(subset="region")
        finding = f"{len(found)} of {len(own)} people have a response of their own to {event}"
        finding += f", with a median peak at {found['seconds'].median():g} s" if len(found) else ""
        findings.append(
            finding
            + ("; the canonical shape stands in for the rest." if len(found) < len(own) else ".")
        )
        sketch = sketch_responses(table[table["event"] == event])
        caption = f"Each person's response to {event}, and the median."
        pictures.append(sketched(f"response{k}", caption, sketch))
    headings = GLOSSARY.headed(
        "participant_id", "event", region="Taken from", log_odds="Log odds", seconds="Peak (s)"
    )
    return Chapter(
        "Responses to events", findings, "", pictures, [listing("Responses", peaks, headings)]
    )


def _latent(saved: Saved) -> Chapter:
    loadings = saved.table("loadings", ("factor", "indicator"))
    loadings = loadings.groupby(["factor", "indicator"], sort=False)[["loading", "r2"]].median()
    paths = saved.table("miiv").groupby(["source", "target", "lag"], as_index=False)["beta"]
    finding = (
        f"The factors explain {loadings['r2'].min():.0%} to {loadings['r2'].max():.0%} of their "
        "indicators' variance in the median person."
    )
    text = (
        "The networks above are between factor scores, whose measurement error shrinks the paths. "
        "The instrumental-variable estimates below are free of it."
    )
    measured = GLOSSARY.headed("factor", "indicator", loading="Median loading", r2="Median R²")
    joined = GLOSSARY.headed("source", "target", "lag", *_WEIGHT, mean="Mean weight")
    tables = [
        listing("Loadings", loadings.reset_index(), measured),
        listing("Paths between factors", paths.agg(n="size", mean="mean", sd="std"), joined),
    ]
    return Chapter("Latent variables", [finding], text, listings=tables)


def _solutions(saved: Saved) -> Chapter:
    table = saved.table("solutions", ("differences",))
    counts = table.groupby("participant_id").size()
    if counts.max() == 1 and saved.summary["AllSolutions"]:
        return Chapter("Multiple solutions", ["Everyone has a single solution."])
    finding = (
        f"{(counts > 1).sum()} of {len(counts)} people have more than one solution (at most "
        f"{counts.max()}), from {counted(int(table['group_solution'].max()), 'group model')}."
    ) + ("" if saved.summary["AllSolutions"] else " There were more ties than could be followed.")
    text = (
        "Where two paths improve the fit equally, the data cannot choose at that step. "
        "The other chapters show solution 1, which need not be the best: compare the AIC."
    )
    headings = GLOSSARY.headed(
        "participant_id", "solution", "group_solution", "aic", "rmsea", "differences"
    )
    several = table[table["participant_id"].map(counts) > 1]
    return Chapter(
        "Multiple solutions", [finding], text, listings=[listing("Solutions", several, headings)]
    )


def _residuals(saved: Saved) -> Chapter:
    table, fit = saved.table("whiteness").dropna(subset="p"), saved.table("fit")
    coloured = (table["p"] < 0.05).groupby(table["region"], sort=False).mean()
    share = coloured.mean() if len(table) else 0.0
    text = (
        f"{share:.0%} of the residual series are autocorrelated (Ljung-Box, p < .05), where 5% "
        "would be by chance."
    )
    if share > 0.25 and saved.summary["Settings"]["signal"] == "bold":
        text += " That is expected of series as smooth as BOLD."
    elif share > 0.25:
        text += " Filtering or too few lags (--lags) can cause that."
    findings = [text]
    if "fiml" in fit:
        how = "full-information maximum likelihood"
        how = how if saved.summary["Search"] == "published" else "the EM algorithm"
        findings.append(
            f"For {fit['fiml'].sum()} of {len(fit)} people, time points with missing values were "
            f"kept by {how}."
        )
    headings = GLOSSARY.headed(
        region=noun_of(saved).capitalize(), share="People with autocorrelated residuals, %"
    )
    return Chapter(
        "Residuals",
        findings,
        listings=[
            listing("Whiteness", (100 * coloured).round().reset_index(name="share"), headings)
        ],
        diagnostic=True,
    )


def chapters(saved: Saved) -> list[Chapter]:
    """Return a chapter for each part of the model that this analysis has."""
    parts: dict[Callable[[Saved], Chapter], object] = {
        _covariances: saved.has("covariances"),
        _inputs: saved.summary["Exogenous"],
        _responses: saved.has("responses"),
        _latent: saved.has("loadings"),
        _solutions: saved.has("solutions"),
        _residuals: True,
    }
    return [chapter(saved) for chapter, present in parts.items() if present]
