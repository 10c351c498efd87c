"""The report's chapters on trajectories."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.mixtures import plots as figures
from bids_sgimme.mixtures.auxiliary.report import MAX_SENTENCES, auxiliary_chapters, fdr_verdict
from bids_sgimme.mixtures.report import (
    CLASS_HEADINGS,
    INTERVAL_HEADINGS,
    Kind,
    class_chapters,
    fit_chapter,
    named,
    tabulate,
    wide_picture,
)
from bids_sgimme.report.blocks import Chapter, Listing, Picture, picture
from bids_sgimme.report.reading import reading_chapters
from bids_sgimme.report.wording import counted

KIND = Kind("trajectory", "trajectories")
_SHAPES = {"linear": "straight line", "quadratic": "quadratic curve", "spline": "spline"}
_METHODS = {
    "growth": "growth mixture",
    "finite": "finite mixture",
    "kmeans": "k-means",
    "baseline": "baseline k-means",
}
_TERMS = {"class": "Class", "intercept": "Intercept", "intercept_se": "SE", "slope": "Slope"}
_TERMS |= {"slope_se": "SE", "quadratic": "Quadratic", "quadratic_se": "SE"}
_ENDS = {"first_time": "From", "first_level": "Mean there", "last_time": "To"}
_ENDS |= {"last_level": "Mean there"}
_LEVELS = {"class": "Class", "time": "Time", "mean": "Mean", "lower": "CI from", "upper": "CI to"}
_VARIANCES = {"class": "Class", "intercept_variance": "Intercept", "slope_variance": "Slope"}
_VARIANCES |= {"covariance": "Covariance", "residual_variance": "Residual"}


def _describe(
    saved: Saved, visits: pd.DataFrame, members: pd.DataFrame, prefix: str
) -> tuple[list[Picture], list[Listing]]:
    about, fit = saved.summary, saved.table("fit")
    classes, levels = saved.table(f"{prefix}classes"), saved.table(f"{prefix}levels")
    labels = members["bic_class" if prefix else "class"]
    curve = fit["curve"][fit["lowest_bic" if prefix else "chosen"]].iloc[0]

    def draw(ax: Axes) -> None:
        figures.plot_trajectories(visits, labels, ax, levels=levels)
        ax.set(xlabel=figures.short(about["Time"]), ylabel=figures.short(about["Followed"]))

    whose = "Each class's mean" if len(classes) > 1 else "The mean"
    interval = ", with its 95% interval" if levels["lower"].notna().any() else ""
    caption = (
        f"{whose}, a {_SHAPES[curve]}{interval}, over the visits of up to "
        f"{figures.MAX_LINES} people. It is drawn only at times at which its people were seen, "
        "and within the range of the values."
    )
    origin = f"where {about['Time']} is {about['Settings']['time_origin']:g}"
    return [wide_picture(f"{prefix}trajectories", caption, draw, 3.8)], [
        tabulate("Classes", classes, CLASS_HEADINGS | _ENDS),
        tabulate(f"Intercepts and slopes {origin}", classes, _TERMS),
        tabulate("Mean levels", levels, _LEVELS),
        tabulate("Variances within classes", classes, _VARIANCES),
    ]


def _effect(row: "pd.Series") -> str:
    name, higher = row["variable"], "higher" if row["estimate"] > 0 else "lower"
    who = f"per unit of {name}" if pd.isna(row["level"]) else f"where {name} is {row['level']}"
    return f"The {row['term']} is {abs(row['estimate']):.3g} {higher} {who}."


def _effects(saved: Saved) -> list[Chapter]:
    if not saved.has("effects"):
        return []
    about, table = saved.summary, named(saved, "effects")
    clear = table[table["p_fdr"] <= 0.05].sort_values("p")[:MAX_SENTENCES]
    sentences = [_effect(row) for _, row in clear.iterrows()]
    question = f"Do the covariates go with the level or the change of {about['Followed']}?"
    model = "A latent growth model"
    if len(saved.table("classes")) > 1:
        model = "Effects within the classes, which the same covariates predict, in a model"
    text = (
        f"{model} of {table['n'].iloc[0]:,} people. The intercept is the level where "
        f"{about['Time']} is {about['Settings']['time_origin']:g}, and the slope is the change "
        "per unit of time. Each effect is adjusted for the other covariates, and a category is "
        "set against the first."
    )
    headings = {"variable": "Covariate", "level": "Level", "term": "Effect on", **INTERVAL_HEADINGS}
    return [
        Chapter(
            "Covariates of level and change",
            sentences[1:],
            text,
            listings=[tabulate("Effects", table, headings | {"p": "p", "p_fdr": "q"})],
            verdicts=fdr_verdict(question, table, " ".join(["Yes.", *sentences[:1]]), "effect"),
        )
    ]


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
            ax.set_title(name if column in members else f"{name} (not possible)", fontsize=9)

    matched_by = saved.summary.get("VisitsMatchedBy")  # absent if they cannot be lined up
    lined_up = f", and line visits up by {matched_by}" if matched_by else ""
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
        f"The other three methods ignore time{lined_up}. k-means cannot answer that there is one "
        "class, and none of the three tests whether its classes exist.",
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
    question = f"Are there classes of change in {saved.summary['Followed']}?"
    untimed = saved.table("exclusions")["excluded"].eq("visit").sum()
    text = f"Visits without a time were left out, for {counted(untimed, 'person', 'people')}."
    describe = partial(_describe, saved, visits, members)
    return [
        *class_chapters(saved, KIND, "Trajectories", question, describe, text if untimed else ""),
        fit_chapter(saved, KIND, fit[own]),
        *_effects(saved),
        *auxiliary_chapters(saved, KIND, "people's own curves"),
        *([_methods(saved, fit[~own], visits, members)] if saved.has("methods") else []),
        *reading_chapters(saved),
    ]
