"""The report's chapters on S-GIMME."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import read_matrix
from bids_sgimme.io.glossary.gimme import SIMILARITIES
from bids_sgimme.report.blocks import Chapter, Picture, counted, listing, picture
from bids_sgimme.report.canvas import colour_of
from bids_sgimme.report.evidence import evidence_chapters, existence_finding
from bids_sgimme.report.gimme_methods import REFERENCES
from bids_sgimme.report.networks import plot_network, plot_path_matrix, summarise_paths
from bids_sgimme.report.people import THRESHOLDS, plot_fit, plot_similarity
from bids_sgimme.report.study import regions_of

__all__ = ["REFERENCES", "chapters"]

#: Past this many regions a circle is a tangle, and matrices take over.
CIRCLE_REGIONS = 30
MOST_SUBGROUPS_DRAWN = 8

_PATH_HEADINGS = {
    "source": "From",
    "target": "To",
    "lag": "Lag",
    "mean": "Mean standardised weight",
    "sd": "SD",
}


def _matrices(name: str, caption: str, paths: pd.DataFrame, regions: list[str]) -> Picture:
    def draw(axes: Sequence[Axes]) -> None:
        for lag, ax in enumerate(axes):
            plot_path_matrix(paths, regions, lag, ax)

    return picture(name, caption, draw, (11, 4.6), panels=2)


def _network(
    name: str, caption: str, paths: pd.DataFrame, regions: list[str], label: int
) -> Picture:
    if len(regions) > CIRCLE_REGIONS:
        return _matrices(name, caption, paths, regions)
    draw = partial(plot_network, paths, regions, colour=colour_of(label))
    return picture(name, caption, draw, (4.6, 4.6))


def _group(paths: pd.DataFrame, regions: list[str]) -> Chapter:
    shared = summarise_paths(paths).query("level == 'group'")
    lagged = int(shared["lag"].sum())
    finding = (
        f"Besides each region's autoregression, the group shares {counted(len(shared), 'path')}"
        + (f": {len(shared) - lagged} contemporaneous and {lagged} lagged." if len(shared) else ".")
    )
    pictures = [_network("group", "Everyone.", paths[paths["level"] != "subgroup"], regions, 1)]
    if len(regions) <= CIRCLE_REGIONS:
        pictures.append(_matrices("counts", "Who has each path, at any level.", paths, regions))
    text = (
        "Group paths are black, subgroup paths coloured, and individual paths grey where at least "
        "a fifth of the people shown have them. Dashed paths are lagged. Everyone also has an "
        "autoregressive path for each region."
    )
    table = listing("Group paths", shared, _PATH_HEADINGS)
    return Chapter("Group network", [finding], text, pictures, [table])


def _subgroups(saved: Saved, paths: pd.DataFrame, fit: pd.DataFrame, regions: list[str]) -> Chapter:
    if not saved.has("similarity"):
        return Chapter("Subgroups", ["Subgroups were not looked for."], "They were not looked for.")
    sizes = fit["subgroup"].value_counts().sort_index()
    pictures: list[Picture] = []
    shared = []
    for label, size in sizes[sizes > 1].items() if len(sizes) > 1 else ():
        own = paths[paths["participant_id"].isin(fit["participant_id"][fit["subgroup"] == label])]
        shared.append(summarise_paths(own).query("level == 'subgroup'").assign(subgroup=label))
        if len(pictures) < MOST_SUBGROUPS_DRAWN:
            caption = (
                f"Subgroup {label}: {size} people, {counted(len(shared[-1]), 'subgroup path')}."
            )
            pictures.append(_network(f"subgroup{label}", caption, own, regions, label))
    ordering = "subgroup" if len(sizes) > 1 else "walktrap"
    labels = saved.table("subgroups")[ordering].fillna(0).astype(int)
    draw = partial(plot_similarity, read_matrix(saved.path("similarity")), labels)
    ordering = ordering.replace("walktrap", "Walktrap's clusters, which are not used")
    caption = f"{SIMILARITIES[saved.summary['Settings']['similarity']]}, by {ordering}."
    pictures.append(picture("similarity", caption, draw, (5.2, 4.6)))
    finding = existence_finding(saved.summary["SubgroupTest"], sizes.tolist(), int(labels.max()))
    headings = {"subgroup": "Subgroup", **_PATH_HEADINGS}
    tables = [listing("Subgroup paths", pd.concat(shared), headings)] if shared else []
    return Chapter("Subgroups", [finding], "", pictures, tables)


def _fit(fit: pd.DataFrame, guarded: bool) -> Chapter:
    met = sum(fit[k] <= v if v < 0.5 else fit[k] >= v for k, v in THRESHOLDS.items())
    findings = [
        f"The model fits excellently for {np.count_nonzero(met >= 2)} of {len(fit)} people."
    ]
    if singular := int((fit["chisq"].isna() & fit["srmr"].notna()).sum()):
        findings.append(f"For {singular}, the series are too short or smooth for χ² to exist.")
    factors = fit["n_pairs"] / fit["n_effective"]
    if factors.max() > 1:
        findings.append(
            f"The series are smooth, as after band-pass filtering, so tests divide the number of "
            f"time points by a factor: median {factors.median():.1f}, range {factors.min():.1f} to "
            f"{factors.max():.1f}."
        )
    elif guarded:
        findings.append("The series are not unduly smooth: the factor that allows for it is 1.")
    for status, what in (
        ("unstable solution", "is unstable, so read its weights with care"),
        ("nonconvergence", "did not converge, so it has no estimates"),
    ):
        if count := int((fit["status"] == status).sum()):
            findings.append(f"For {count}, the model {what}.")

    def draw(axes: Sequence[Axes]) -> None:
        for index, ax in zip(THRESHOLDS, axes, strict=True):
            plot_fit(fit, index, ax)
        axes[0].set_ylabel("people")

    caption = "Fit is excellent when two of the four indices are past their dotted lines."
    headings = {"participant_id": "Person", "subgroup": "Subgroup", "status": "Status"}
    headings |= {"n_pairs": "Pairs", "n_effective": "Effective", "n_paths": "Paths"}
    headings |= {"chisq": "χ²", "df": "df"}
    headings |= {index: index.upper() for index in THRESHOLDS}
    return Chapter(
        "Each person's fit",
        [" ".join(findings)],
        pictures=[picture("fit", caption, draw, (11, 1.9), panels=4)],
        listings=[listing("Fit by person", fit, headings)],
    )


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on the group's network, the subgroups, and fit."""
    paths, fit = saved.table("paths"), saved.table("fit")
    regions = regions_of(saved)
    fit["subgroup"] = fit["subgroup"].astype("Int64")
    return [
        _group(paths, regions),
        _subgroups(saved, paths, fit, regions),
        *evidence_chapters(saved),
        _fit(fit, not saved.summary["Settings"]["as_published"]),
    ]
