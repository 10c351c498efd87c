"""The report's chapters on latent profiles."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.mixtures import plots as figures
from bids_sgimme.mixtures.auxiliary.report import auxiliary_chapters
from bids_sgimme.mixtures.report import (
    CLASS_HEADINGS,
    Kind,
    class_chapters,
    family_of,
    fit_chapter,
    named,
    shown_model,
    tabulate,
    wide_picture,
)
from bids_sgimme.report.blocks import Chapter, Listing, Picture
from bids_sgimme.report.canvas import as_svg
from bids_sgimme.report.reading import reading_chapters

#: A class counts as a recurrence of a chosen profile within this distance, in SD.
RECURS = 0.5
MAX_COUNTS_DRAWN = 8

KIND = Kind("profile", "profiles")
_MEANS = {"class": "Class", "variable": "Indicator", "mean": "Mean", "lower": "CI from"}
_MEANS |= {
    "upper": "CI to",
    "sd": "SD",
    "residual_percent": "Residual variance, %",
    "fixed": "Fixed",
}


def _describe(saved: Saved, prefix: str) -> tuple[list[Picture], list[Listing]]:
    means, classes = named(saved, f"{prefix}means"), saved.table(f"{prefix}classes")
    in_units = tabulate("Profiles in the data's units", means, _MEANS)
    if len(classes) == 1:  # its z-scores are all 0
        return [], [in_units]
    caption = "Class means with 95% intervals."
    if turned := saved.summary["Settings"]["reverse_indicators"]:
        caption += f" Reversed here, but not in the table: {', '.join(turned)}."
    figure = wide_picture("profiles", caption, partial(figures.plot_profiles, means), 3.6)
    return [figure], [tabulate("Classes", classes, CLASS_HEADINGS), in_units]


def _recurrence(modes: pd.DataFrame) -> Listing:
    near = modes[modes["distance"] <= RECURS].astype({"like_class": int})
    shares = near.pivot(index=["n_classes", "mode"], columns="like_class", values="share")
    shares = shares.add_prefix("Class ")
    headings = {"n_classes": "K", "mode": "Mode", **{name: name for name in shares.columns}}
    caption = f"Share of each profile wherever it recurs within {RECURS} SD"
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


def _stability(saved: Saved, modes: pd.DataFrame, chosen: "pd.Series") -> list[Chapter]:
    if chosen["n_classes"] == 1:
        return []
    counts = sorted(set(modes["n_classes"]) - {1}, key=lambda k: abs(k - chosen["n_classes"]))
    drawn = modes[modes["n_classes"].isin(counts[:MAX_COUNTS_DRAWN])]
    pictures, listings = [], [_recurrence(modes)]
    if len(drawn):
        caption = (
            "The two best modes. Width shows a class's share, colour the class that it matches."
        )
        svg = as_svg(partial(_draw_best_modes, drawn), (11, 3.8))
        pictures.append(Picture("profilemodes", caption, svg, wide=True))
    if saved.has("flow") and len(flow := family_of(saved.table("flow"), chosen)):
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
        f"{chosen['starts_at_best']:,.0f} of the {chosen['starts_continued']:,.0f} starts that "
        f"were run to the end reached the best solution with {chosen['n_classes']} profiles."
    )
    title = "Stability of the profiles"
    return [Chapter(title, [finding], text, pictures, listings, diagnostic=True)]


def _joint(saved: Saved) -> list[Chapter]:
    if not saved.has("jointmeans"):
        return []
    index = saved.summary["JointAgreement"]
    agreement = "The joint model's classes agree with the profiles at an adjusted Rand index of"
    moved = saved.table("jointflow").pivot(index="class", columns="other", values="expected")
    moved = moved.round().add_prefix("Joint class ")
    headings = {"class": "Profile", **{name: name for name in moved.columns}}
    draw = partial(figures.plot_profiles, named(saved, "jointmeans"))
    return [
        Chapter(
            "Both modalities together",
            [] if index is None else [f"{agreement} {index:.2f}."],
            "If the profiles are lost here, keep them and compare the second modality as outcomes.",
            [wide_picture("profilejoint", "The unrestricted joint model.", draw, 3.4)],
            [tabulate("Expected people", moved.reset_index(), headings)],
        )
    ]


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on the profiles, auxiliary variables, their number and stability."""
    fit = saved.table("fit")
    shown, question = shown_model(saved, fit), "Are there latent profiles?"
    return [
        *class_chapters(saved, KIND, "Latent profiles", question, partial(_describe, saved)),
        fit_chapter(saved, KIND, fit),
        *auxiliary_chapters(saved, KIND, "the indicators themselves"),
        *_joint(saved),
        *_stability(saved, family_of(saved.table("modes"), shown), shown),
        *reading_chapters(saved),
    ]
