"""The report's chapters on latent profiles."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
    named,
    tabulate,
    wide_picture,
)
from bids_sgimme.report.blocks import Chapter, Listing, Picture, picture
from bids_sgimme.report.canvas import as_svg
from bids_sgimme.report.reading import reading_chapters

#: A class counts as a recurrence of a chosen profile within this distance, in SD.
RECURS = 0.5
MAX_COUNTS_DRAWN = 8

_MODEL = {"model": "Model", "structure": "Variances"}
_MEANS = {"class": "Class", "variable": "Indicator", "mean": "Mean", "lower": "95% from"}
_MEANS |= {"upper": "to", "sd": "SD", "residual_percent": "Residual variance, %", "fixed": "Fixed"}


def _family(table: pd.DataFrame, chosen: "pd.Series") -> pd.DataFrame:
    """Keep the rows of the models that differ from the chosen one only in K."""
    return table[(table["model"] == chosen["model"]) & (table["structure"] == chosen["structure"])]


def _profiles(saved: Saved) -> Chapter:
    means, (sample, exclusions) = named(saved, "means"), left_out(saved)
    asked = saved.summary["Settings"]["n_profiles"]
    verdict = class_verdict(saved, "Are there latent profiles?", "profiles", asked)
    caption, classes = "Class means with 95% intervals.", saved.table("classes")
    if turned := saved.summary["Settings"]["reverse_indicators"]:
        caption += f" Reversed here, but not in the table: {', '.join(turned)}."
    pictures = []
    if len(classes) > 1:  # one class's z-scores are all 0
        draw = partial(figures.plot_profiles, means)
        pictures.append(wide_picture("profiles", caption, draw, 3.6))
    return Chapter(
        "Latent profiles",
        findings=class_findings(saved, "--n-profiles"),
        sample=sample,
        text="No index decides alone. Weigh the evidence with theory, and give --n-profiles to "
        "describe another number.",
        pictures=pictures,
        listings=[
            tabulate("Classes", classes, CLASS_HEADINGS),
            tabulate("Profiles in the data's units", means, _MEANS),
            exclusions,
        ],
        verdicts=[verdict],
        cautions=[f"Profiles: {text}" for text in saved.summary["Cautions"]],
        cover=pictures[0] if pictures else None,
    )


def _how_many(saved: Saved, fit: pd.DataFrame, modes: pd.DataFrame, chosen: "pd.Series") -> Chapter:
    def draw(axes: Sequence[Axes]) -> None:
        own = _family(fit, chosen)
        figures.plot_criteria(own, {n: n.upper() for n in ("aic", "bic", "sabic", "icl")}, axes[0])
        shares = {"entropy": "entropy", "share_certain": "share with posterior > 0.8"}
        figures.plot_criteria(own, shares, axes[1]).set_ylim(0, 1.03)
        figures.plot_local_optima(modes, axes[2])

    caption = (
        "Criteria (lower is better), the certainty of the classification, and the local "
        "optima: up to 50 for each K, with areas that count the starts that reached them."
    )
    headings = _MODEL | {
        "n_classes": "K",
        "chosen": "Chosen",
        "existence_p": "Gaps p",
        "loglik": "LL",
    }
    headings |= {
        "n_parameters": "Par.",
        **{n: n.upper() for n in ("aic", "bic", "sabic", "caic", "icl")},
    }
    headings |= {"entropy": "Entropy", "lrt_p": "Bootstrap p", "smallest_class": "Smallest"}
    return Chapter(
        "How many profiles",
        findings=[f"Models with 1 to {fit['n_classes'].max()} classes were compared."],
        text="The criteria and the bootstrap test take classes to be normal, so they also count "
        "the classes that it takes to fit skew. The test of gaps does not.",
        pictures=[picture("profilefit", caption, draw, (11, 2.9), panels=3)],
        listings=[
            tabulate("Fit by number of profiles", fit, headings),
            *gap_listings(saved),
            tabulate("Local optima", fit, _MODEL | OPTIMA_HEADINGS | {"caution": "Caution"}),
        ],
        diagnostic=True,
    )


def _recurrence(modes: pd.DataFrame) -> Listing:
    near = modes[modes["distance"] <= RECURS].astype({"like_class": int})
    shares = near.pivot(index=["n_classes", "mode"], columns="like_class", values="share")
    shares = shares.add_prefix("Class ")
    headings = {"n_classes": "K", "mode": "Mode", **{name: name for name in shares.columns}}
    caption = f"Share of each chosen profile wherever it recurs within {RECURS} SD"
    return tabulate(caption, shares.reset_index(), headings)


def _draw_best_modes(modes: pd.DataFrame, figure: Figure) -> None:
    """Give each number of classes a column, and its two best modes a row each."""
    counts = sorted(modes["n_classes"].unique())
    grid = figure.subplots(2, len(counts), sharey=True, squeeze=False)
    for ax in grid.flat:
        ax.set(visible=False)
    for (count, rank), own in modes[modes["mode"] <= 2].groupby(["n_classes", "mode"]):
        ax = figures.plot_mode(own, grid[rank - 1, counts.index(count)])
        ax.set_title(f"K = {count}: {own['starts'].iloc[0]} starts", fontsize=8)
        ax.set(visible=True)
    for row, name in zip(grid, ("best mode", "second mode"), strict=True):
        row[0].set(ylabel=f"{name} (z-score)")


def _stability(saved: Saved, modes: pd.DataFrame, chosen: "pd.Series") -> Chapter:
    counts = sorted(set(modes["n_classes"]) - {1}, key=lambda k: abs(k - chosen["n_classes"]))
    drawn = modes[modes["n_classes"].isin(counts[:MAX_COUNTS_DRAWN])]
    pictures, listings = [], [_recurrence(modes)]
    if len(drawn):
        caption = (
            "The two best modes. Width shows a class's share, colour the class that it matches."
        )
        svg = as_svg(partial(_draw_best_modes, drawn), (11, 3.8))
        pictures.append(Picture("profilemodes", caption, svg, wide=True))
    if saved.has("flow") and len(flow := _family(saved.table("flow"), chosen)):
        # The ribbons need an unbroken run of K.
        flow = flow[
            flow["n_classes"].rank(method="dense")
            == flow["n_classes"] - flow["n_classes"].min() + 1
        ]
        draw = partial(figures.plot_flow, flow, chosen["n_classes"])
        pictures.append(
            wide_picture("profileflow", "Who moves where as classes are added.", draw, 3.2)
        )
    text = ""
    if saved.has("sensitivity"):
        headings = {"refit": "Refit", "loglik": "LL", "bic_change": "Change in BIC"}
        headings |= {"entropy": "Entropy", "ari": "Agreement (ARI)", "caution": "Caution"}
        listings.append(tabulate("Sensitivity refits", saved.table("sensitivity"), headings))
        text = (
            "The classes should survive plausible references, and implausible ones should fit "
            "clearly worse."
        )
    finding = (
        f"{chosen['starts_at_best']:.0f} of {chosen['n_starts']:.0f} starts reached the best "
        "solution of the chosen model."
    )
    return Chapter(
        "Stability of the profiles", [finding], text, pictures, listings, diagnostic=True
    )


def _joint(saved: Saved) -> list[Chapter]:
    if not saved.has("jointmeans"):
        return []
    index = saved.summary["JointAgreement"]
    text = (
        ""
        if index is None
        else f"The joint model's classes agree with the profiles at ARI {index:.2f}."
    )
    moved = saved.table("jointflow").pivot(index="class", columns="other", values="expected")
    moved = moved.round().add_prefix("Joint class ")
    headings = {"class": "Profile", **{name: name for name in moved.columns}}
    draw = partial(figures.plot_profiles, named(saved, "jointmeans"))
    return [
        Chapter(
            "Both modalities together",
            [text] * bool(text),
            "If the profiles are lost here, keep them and compare the second modality as outcomes.",
            [wide_picture("profilejoint", "The unrestricted joint model.", draw, 3.4)],
            [tabulate("Expected people", moved.reset_index(), headings)],
        )
    ]


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on the profiles, auxiliary variables, their number and stability."""
    fit = saved.table("fit")
    chosen = fit[fit["chosen"]].iloc[0]
    modes = _family(saved.table("modes"), chosen)
    return [
        _profiles(saved),
        *auxiliary_chapters(saved, "profile"),
        *_joint(saved),
        _how_many(saved, fit, modes, chosen),
        _stability(saved, modes, chosen),
        *reading_chapters(saved),
    ]
