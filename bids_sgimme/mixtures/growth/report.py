"""The report's chapters on trajectories."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.mixtures import plots as figures
from bids_sgimme.mixtures.report import (
    CLASS_HEADINGS,
    OPTIMA_HEADINGS,
    auxiliary_chapters,
    class_findings,
    class_verdict,
    gap_listings,
    left_out,
    tabulate,
    wide_picture,
)
from bids_sgimme.report.blocks import Chapter, picture
from bids_sgimme.report.reading import reading_chapters

_METHODS = {
    "growth": "growth mixture",
    "finite": "finite mixture",
    "kmeans": "k-means",
    "baseline": "baseline k-means",
}
_LINES = {"intercept": "Intercept", "intercept_se": "SE", "slope": "Slope", "slope_se": "SE"}
_LINES |= {"slope_lower": "95% from", "slope_upper": "to"}
_LEVELS = {"class": "Class", "first_level": "At the first time", "last_level": "At the last"}
_VARIANCES = {"class": "Class", "intercept_variance": "Intercept", "slope_variance": "Slope"}
_VARIANCES |= {"covariance": "Covariance", "residual_variance": "Residual"}


def _trajectories(saved: Saved, visits: pd.DataFrame, members: pd.DataFrame) -> Chapter:
    about, classes, (sample, exclusions) = saved.summary, saved.table("classes"), left_out(saved)
    name, origin = about["Followed"], about["Settings"]["time_origin"]
    asked = about["Settings"]["n_trajectories"]
    verdict = class_verdict(saved, f"Are there classes of change in {name}?", "trajectories", asked)

    def draw(ax: Axes) -> None:
        lines = classes.assign(intercept=classes["intercept"] - origin * classes["slope"])
        figures.plot_trajectories(visits, members["class"], ax, lines)
        ax.set(xlabel=figures.short(about["Time"]), ylabel=figures.short(name))

    caption = f"Each class's line, over the visits of up to {figures.MAX_LINES} people."
    figure = wide_picture("trajectories", caption, draw, 3.8)
    return Chapter(
        "Trajectories",
        findings=class_findings(saved, "--n-trajectories"),
        sample=sample,
        text=f"Intercepts are the values where {about['Time']} is {origin:g}.",
        pictures=[figure],
        listings=[
            tabulate("Classes", classes, CLASS_HEADINGS | _LINES),
            *[tabulate("Mean levels", classes, _LEVELS)] * ("first_level" in classes),
            tabulate("Variances within classes", classes, _VARIANCES),
            exclusions,
        ],
        verdicts=[verdict],
        cautions=[f"Trajectories: {text}" for text in about["Cautions"]],
        cover=figure,
    )


def _how_many(saved: Saved, fit: pd.DataFrame) -> Chapter:
    structure = fit["structure"][fit["chosen"]].iloc[0]
    own, modes = fit[fit["structure"] == structure], saved.table("modes")

    def draw(axes: Sequence[Axes]) -> None:
        figures.plot_criteria(own, {n: n.upper() for n in ("aic", "bic", "sabic")}, axes[0])
        figures.plot_criteria(own, {"entropy": "entropy"}, axes[1]).set_ylim(0, 1.03)
        figures.plot_local_optima(modes[modes["structure"] == structure], axes[2])

    caption = "Criteria (lower is better), entropy, and the modes by the starts that reached them."
    headings = {
        "structure": "Variances",
        "n_classes": "K",
        "chosen": "Chosen",
        "existence_p": "Gaps p",
        "loglik": "LL",
    }
    headings |= {"aic": "AIC", "bic": "BIC", "entropy": "Entropy", "smallest_class": "Smallest"}
    headings |= {name: OPTIMA_HEADINGS[name] for name in ("n_modes", "starts_at_best")}
    return Chapter(
        "How many trajectories",
        findings=[f"Models with 1 to {fit['n_classes'].max()} classes were compared."],
        pictures=[picture("growthfit", caption, draw, (11, 2.7), panels=3)],
        listings=[
            tabulate("Fit by number of classes", fit, headings | {"caution": "Caution"}),
            *gap_listings(saved),
        ],
        diagnostic=True,
    )


def _methods(
    saved: Saved, fit: pd.DataFrame, visits: pd.DataFrame, members: pd.DataFrame
) -> Chapter:
    methods = saved.table("methods", ("sizes",))
    made = methods.dropna(subset="n_classes")
    counts = [f"{_METHODS[row.method]} {row.n_classes:.0f}" for row in made.itertuples()]

    def draw(axes: Sequence[Axes]) -> None:
        for (method, name), ax in zip(_METHODS.items(), axes, strict=True):
            column = "class" if method == "growth" else f"{method}_class"
            if column in members:
                figures.plot_trajectories(visits, members[column], ax)
            ax.set_title(name + " (not possible)" * (column not in members), fontsize=9)

    head = {"method": "Method", "structure": "Variances", "n_classes": "K"}
    others = (
        fit.dropna(subset="smallest_class")
        .sort_values("bic")
        .drop_duplicates(["method", "n_classes"])
    )
    others = others.sort_values(["method", "n_classes"]).replace({"method": _METHODS})
    found = {"sizes": "Sizes", "ari": "Agreement with the first (ARI)", "caution": "Caution"}
    scores = {"chosen": "Chosen", "bic": "BIC", "silhouette": "Silhouette"}
    return Chapter(
        "Four methods compared",
        [f"Number of classes by method: {', '.join(counts)}."],
        "The other three methods ignore time, and line visits up by "
        f"{saved.summary.get('VisitsMatchedBy', 'order')}. k-means cannot answer that there is "
        "one class, and none of the three tests whether its classes exist.",
        [
            picture(
                "growthmethods", "The same visits, by each method's classes.", draw, (11, 2.4), 4
            )
        ],
        [
            tabulate("Each method's choice", methods.replace({"method": _METHODS}), head | found),
            tabulate("The other methods' best for each K", others, head | scores),
        ],
        diagnostic=True,
    )


def chapters(saved: Saved) -> list[Chapter]:
    """Return chapters on the trajectories, auxiliary variables, their number and the methods."""
    fit, visits = saved.table("fit"), saved.table("visits")
    visits["time"] += saved.summary["Settings"]["time_origin"]
    members, own = saved.table("members").set_index("participant_id"), fit["method"] == "growth"
    return [
        _trajectories(saved, visits, members),
        *auxiliary_chapters(saved, "trajectory"),
        _how_many(saved, fit[own]),
        *([_methods(saved, fit[~own], visits, members)] if saved.has("methods") else []),
        *reading_chapters(saved),
    ]
