"""What the group page and the participant pages say of the runs' quality."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.quality.glossary import GLOSSARY
from bids_sgimme.quality.plots import sketch_qcfc, sketch_runs
from bids_sgimme.report.blocks import Chapter, Listing, listing, sketched
from bids_sgimme.report.reporter import shared_range
from bids_sgimme.report.wording import counted, joined, p_equals
from bids_sgimme.signals.fmri.report import motion_concerns

#: Each measure, with the sign of the direction in which it is worse.
_WORSE = {
    "mean_fd": 1,
    "censored": 1,
    "coverage": -1,
    "tsnr": -1,
    "degrees_of_freedom": -1,
    "network_distance": 1,
}
#: An outlier has a robust z above this, on a log scale, among at least this many runs,
OUTLIER_Z, MIN_RUNS = 3.5, 10
#: and differs from the median by this factor, so that a very even sample has none.
OUTLIER_RATIO = 1.5
_OUTLIERS = {
    "tsnr": "its temporal signal-to-noise ratio is {:.0f}, far below the sample's median of {:.0f}",
    "network_distance": "its correlations lie {:.2f} from the other people's, far above the "
    "sample's median of {:.2f}",
}
_IMBALANCED = {
    "mean_fd": "Head motion",
    "censored": "The share of censored volumes",
    "left_out": "The share of runs that were left out",
}


def _runs(saved: Saved) -> pd.DataFrame:
    """Read the table, with each run's ``name``, and in ``outlying`` how it stands out."""
    runs = saved.table("quality", ("file", "site", "reason"))
    notes: list[list[str]] = [[] for _ in range(len(runs))]
    for name, wording in _OUTLIERS.items():
        logs = np.log(runs[name].where(runs[name] > 0))
        if (usual := logs[runs["used"]]).count() < MIN_RUNS:
            continue
        spread = 1.4826 * (usual - usual.median()).abs().median()
        limit = max(OUTLIER_Z * spread, np.log(OUTLIER_RATIO))
        for row in np.flatnonzero(_WORSE[name] * (logs - usual.median()) > limit):
            notes[row].append(wording.format(runs[name][row], np.exp(usual.median())))
    names = [Path(file).name.split("_space-")[0] for file in runs["file"]]
    return runs.assign(name=names, outlying=notes)


def _measures(runs: pd.DataFrame) -> dict[str, str]:
    return GLOSSARY.headed(*(name for name in _WORSE if runs[name].notna().any()))


def _overview(runs: pd.DataFrame) -> list[str]:
    used = runs[runs["used"]]
    sentences = [f"Runs used: {len(used):,} of {len(runs):,}."]
    if used["mean_fd"].notna().any():
        fd = used["mean_fd"]
        sentences.append(
            f"In the runs used, mean framewise displacement has a median of {fd.median():.2f} mm "
            f"(range {fd.min():.2f} to {fd.max():.2f})."
        )
    if not (share := used["censored"]).any():
        return [*sentences, "No volume was censored."]
    return [
        *sentences,
        f"The median run has {share.median():.0%} of its volumes censored, and the worst "
        f"{share.max():.0%}.",
    ]


def _motion(about: dict[str, Any], alpha: float) -> tuple[list[str], list[str]]:
    """Return the findings and the cautions on QC-FC."""
    sizes = (
        f"their median absolute correlation with it is {about['Median']:.2f}, against "
        f"{about['Chance']:.2f} by chance ({p_equals(about['P'])}; {about['People']} people)"
    )
    findings, cautions = [], []
    if about["P"] <= alpha:
        cautions.append(
            f"The correlations between regions go with head motion: {sizes}. A difference between "
            "people may be one of motion."
        )
    else:
        findings.append(f"The correlations between regions do not clearly go with motion: {sizes}.")
    if (slope := about["DistanceDependence"]) is not None:
        figures = f"Spearman's ρ = {slope:z.2f}, {p_equals(about['DistanceP'])}"
        trend = (
            "falls with distance, as motion artefact does" if slope < 0 else "rises with distance"
        )
        if about["DistanceP"] > alpha:
            trend = "shows no clear dependence on distance"
        findings.append(f"The correlation with motion {trend} ({figures}).")
    return findings, cautions


def _imbalance(tests: pd.DataFrame, alpha: float) -> tuple[list[str], list[str]]:
    """Return the findings and the cautions on what goes with the tested columns."""
    findings, cautions = [], []
    for tested, own in tests.groupby("tested", sort=False):
        found = own[own["p_fwe"] <= alpha].sort_values("p_fwe").drop_duplicates("measure")
        for row in found.to_dict("records"):
            unit = " mm" if row["measure"] == "mean_fd" else ""
            size = f"{row['effect']:+.2g}{unit}".replace("-", "−", 1 if row["effect"] < 0 else 0)
            cautions.append(
                f"{_IMBALANCED[row['measure']]} goes with {tested}: {size} "
                f"({row['contrast']}; family-wise {p_equals(row['p_fwe'])})."
            )
        if found.empty:
            names = [_IMBALANCED[name].lower() for name in own["measure"].unique()]
            findings.append(f"There is no evidence that {tested} goes with {joined(names, 'or')}.")
    return findings, cautions


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter on the quality of the scans, if the series come from scans."""
    if not saved.summary["Scans"]:
        return []
    runs, alpha = _runs(saved), saved.summary["Alpha"]
    measures, findings, cautions = _measures(runs), _overview(runs), []
    concerns = [
        "; ".join(motion_concerns(run["censored"], run["mean_fd"]) + run["outlying"])
        if run["used"]
        else ""
        for run in runs.to_dict("records")
    ]
    if doubtful := runs["participant_id"][[bool(text) for text in concerns]].tolist():
        people = list(dict.fromkeys(doubtful))
        named = joined(people if len(people) <= 5 else [*people[:4], f"{len(people) - 4} more"])
        cautions.append(
            f"Used, but of doubtful quality: {counted(len(doubtful), 'run')}, of {named}. "
            "The chapter on quality says why."
        )
    n_sites = runs["site"].nunique()
    caption = "A dot is a run, a cross a run that was left out, and a bar the median of those used."
    caption += " The rows below the first are the sites." if n_sites > 1 else ""
    panels = sketch_runs(runs, shared_range(saved, "quality"), measures)
    pictures = [sketched("quality", caption, *panels)]
    site = ["site"] if n_sites > 1 else []
    headings = GLOSSARY.headed("participant_id", name="Run") | GLOSSARY.headed(*site) | measures
    shown = runs.fillna({"reason": ""})
    listings = [listing("Runs", shown, headings | GLOSSARY.headed("used", "reason"), concerns)]
    parts = []
    if saved.summary["Motion"]:
        parts.append(_motion(saved.summary["Motion"], alpha))
        caption = "QC-FC: how each pair's correlation goes with mean motion, across people."
        sketch = sketch_qcfc(saved.table("qcfc"), shared_range(saved, "qcfc"))
        pictures.append(sketched("qcfc", caption, sketch))
    if saved.has("imbalance"):
        tests = saved.table("imbalance", ("tested", "contrast"))
        parts.append(_imbalance(tests, alpha))
        tests["measure"] = tests["measure"].map(GLOSSARY.headings)
        listings.append(listing("Quality and what is tested", tests, GLOSSARY.headed(*tests)))
    for found, warned in parts:
        findings, cautions = findings + found, cautions + warned
    text = (
        "To leave runs out, give --max-mean-fd, or set used to false in a copy of "
        f"{saved.path('quality').name} and give that as --exclude. Decide before you look at the "
        "tests."
    )
    title = "Quality of the scans"
    return [Chapter(title, findings, text, pictures, listings, cautions=cautions, diagnostic=True)]


class Standings:
    """One study's runs, read once for everyone's pages."""

    def __init__(self, saved: Saved) -> None:
        self.title = (saved.sibling("study") or saved).summary.get("Title", "")
        runs = _runs(saved)
        self.measures, used = _measures(runs), runs[runs["used"]]
        self.usual = {name: used[name].dropna().to_numpy() for name in self.measures}
        self.people: dict[str, list[dict[Any, Any]]] = {}
        for run in runs.to_dict("records") if saved.summary["Scans"] else ():
            self.people.setdefault(run["participant_id"], []).append(run)

    def _share_better(self, name: str, value: float) -> float:
        """Return the share of the used runs that do better on a measure."""
        return float(np.mean(_WORSE[name] * (value - self.usual[name]) > 0))

    def __call__(self, person: str) -> list[Chapter]:
        """Return the chapter on where this person's runs stand in the study."""
        if not (runs := self.people.get(person)):
            return []
        rows = [
            [
                run["name"],
                heading,
                f"{run[name]:.3g}",
                f"{np.median(self.usual[name]):.3g}",
                f"{self._share_better(name, run[name]):.0%}",
            ]
            for run in runs
            for name, heading in self.measures.items()
            if pd.notna(run[name]) and len(self.usual[name])
        ]
        header = ["Run", "Measure", "Value", "Sample's median", "Runs that do better"]
        table = Listing("Against the runs that were used", header, rows, [False] * 2 + [True] * 3)
        n_used = sum(run["used"] for run in runs)
        finding = f"Runs used: {n_used} of {len(runs)}."
        if moved := [run["mean_fd"] for run in runs if pd.notna(run["mean_fd"])]:
            share = self._share_better("mean_fd", float(np.mean(moved)))
            finding += (
                f" This person's head motion is above that of {share:.0%} of the study's runs."
            )
        cautions = [
            f"In {run['name']}, {joined(run['outlying'])}." for run in runs if run["outlying"]
        ]
        cautions += [
            f"{run['name']} was left out: {run['reason']}"
            for run in runs
            if n_used and not run["used"]
        ]
        return [Chapter(f"Quality: {self.title}", [finding], listings=[table], cautions=cautions)]
