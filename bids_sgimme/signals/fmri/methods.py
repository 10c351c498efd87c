"""The methods text of fMRI, worded from the sidecars of the runs that were used."""

import re
from collections import Counter
from typing import Any

from bids_sgimme.report.wording import counted, joined
from bids_sgimme.settings import Settings
from bids_sgimme.settings.signals import Extraction
from bids_sgimme.signals.atlas import Atlas
from bids_sgimme.signals.fmri.confounds import DISPLACEMENT
from bids_sgimme.signals.fmri.denoise import MAX_DVARS

#: Of the extracted runs.
Sidecars = list[dict[str, Any]]

#: By the label of the atlas.
_CITED = {
    "Dosenbach2010": "Dosenbach et al., 2010",
    "Power2011": "Power et al., 2011",
    "Seitzman2018": "Seitzman et al., 2020",
}
#: Kinds of regressor, by fMRIPrep's and C-PAC's names for them. The first that matches counts.
_REGRESSORS = {
    "motion term": r"(trans|rot)_[xyz]|rot[xyz]|[xyz]($|back|sq|del|diff)",
    "CompCor component": r"[atcw]_?comp_?cor|.*pc\d",
    "white-matter and CSF term": r"white_?matter|csf|cerebrospinal",
    "global signal term": r"global_?signal",
    "cosine high-pass term": r"cosine",
    "polynomial trend": r"linear_trend|polynomial",
    "ICA-AROMA component": r"aroma",
    "spike regressor": r"motion_outlier|non_steady|spike",
    "other term": r"",
}
_MEASURES = {
    DISPLACEMENT: "a framewise displacement above {} mm",
    "jenkinson": "a Jenkinson displacement above {} mm",
    "dvars": "a DVARS above {}",
}


def _span(counts: list[int], noun: str) -> str:
    """Word how many each run has: "24 motion terms", or "3 to 5 cosine terms"."""
    fewest, most = min(counts), max(counts)
    return counted(most, noun) if fewest == most else f"{fewest} to {most} {noun}s"


def _regressors(sidecars: Sidecars) -> str | None:
    """Word what was regressed out of the runs, if anything is known to have been."""

    def kind_of(name: str) -> str:
        return next(k for k, pattern in _REGRESSORS.items() if re.match(pattern, name, re.I))

    runs = [Counter(map(kind_of, about["ConfoundRegressors"])) for about in sidecars]
    kinds = [kind for kind in _REGRESSORS if any(run[kind] for run in runs)]
    if not kinds:
        return None
    return joined([_span([run[kind] for run in runs], kind) for kind in kinds])


def _from_images(
    settings: Extraction, atlas: Atlas, space: str | None, sidecars: Sidecars, program: str
) -> list[str]:
    cited = f" ({_CITED[atlas.label]})" if atlas.label in _CITED else ""
    how = {
        "spheres": f"averaged, within the brain mask, over spheres of {settings.radius:g} mm "
        "radius around the coordinates",
        "parcels": "averaged, within the brain mask, over each parcel",
        "dlabel": "averaged over the grayordinates of each parcel",
        "maps": "regressed, within the brain mask, on all the maps",
    }[atlas.kind]
    origin = f"with {program}" if program else "beforehand"
    cleaned = " and cleaned by ICA-AROMA" if settings.denoise_strategy == "ica_aroma" else ""
    where = f" in {space} space" if space else ""
    sentences = [
        f"BOLD images{where} had been preprocessed {origin}{cleaned}. The signal was {how} of "
        f"the “{atlas.label}” atlas{cited}."
    ]
    if terms := _regressors(sidecars):
        sentences.append(
            f"Each run was denoised by a single regression, fitted to its uncensored volumes, on "
            f"{terms}. No low-pass filter was applied."
        )
    if settings.denoise_strategy == "scrubbing":
        sentences.append(
            f"Volumes with a standardised DVARS above {MAX_DVARS:g}, and segments of fewer than "
            "five volumes between outliers, were censored."
        )
    return sentences


def _motion_filter(kind: str, cutoffs: list[float]) -> str:
    hertz = " to ".join(f"{hz:.3g}" for hz in sorted(cutoffs))
    return f"{kind} filtered the motion estimates at {hertz} Hz"


def _steps_of_pipeline(about: dict[str, Any]) -> list[str]:
    """List what another pipeline had done to one run, beside its regression."""
    record, steps = about["Processing"], []
    if record.get("DummyScans"):
        steps.append(f"dropped the first {counted(record['DummyScans'], 'volume')}")
    if record.get("Despiked"):
        steps.append("despiked the series")
    if record.get("MotionFilter"):
        steps.append(_motion_filter(*record["MotionFilter"]))
    if limits := record.get("CensoredAbove"):
        rules = [_MEASURES[measure].format(limit) for measure, limit in limits.items()]
        steps.append(f"censored volumes with {joined(rules, 'or')}")
    if record.get("Scrubbed"):
        steps.append(
            "censored outliers in standardised DVARS and segments of fewer than five volumes "
            "between them"
        )
    high, low = about["HighPassCutoff"], about["LowPassCutoff"]
    if high and low:
        steps.append(f"band-pass filtered the series from {high:.3g} to {low:.3g} Hz")
    elif high or low:
        side = "high" if high else "low"
        steps.append(f"{side}-pass filtered the series at {high or low:.3g} Hz")
    return steps


def _from_tables(sidecars: Sidecars, program: str) -> list[str]:
    program = program or joined(sorted({about["DenoisedBy"] for about in sidecars}))
    sentences = [f"Denoised regional time series were obtained from {program}."]
    if terms := _regressors(sidecars):
        sentences.append(f"Its confound regression had included {terms}.")
    steps = Counter(step for about in sidecars for step in _steps_of_pipeline(about))
    total = len(sidecars)
    if done := [s if n == total else f"{s} (in {n} of {total} runs)" for s, n in steps.items()]:
        sentences.append(f"The pipeline had {joined(done)}.")
    return [*sentences, "Volumes that it had deleted or interpolated were treated as missing."]


def _censors_more(about: dict[str, Any], limit: float) -> bool:
    """Say whether our limit on displacement could add to a run's earlier censoring."""
    earlier = about["Processing"].get("CensoredAbove", {}).get(DISPLACEMENT)
    stricter = not isinstance(earlier, float | int) or limit < earlier
    return about["MeanFramewiseDisplacement"] is not None and stricter


def noted(sidecars: Sidecars) -> list[str]:
    """Say where runs were not treated as the settings have it, and how many."""
    counts = Counter(note for about in sidecars for note in about.get("Notes", ()))
    return [
        f"In {count} of {counted(len(sidecars), 'run')}, {note}"
        for note, count in sorted(counts.items())
    ]


def fmri_methods(
    settings: Settings, *, atlas: Atlas | None, space: str | None, sidecars: Sidecars, program: str
) -> list[str]:
    """Describe how the series were made.

    ``atlas`` is None if another pipeline made them. ``program`` is the name and version of what
    wrote the input, or empty if its dataset does not say.
    """
    own, selection = settings.extraction, settings.selection
    if not sidecars:
        return []
    if atlas:
        sentences = _from_images(own, atlas, space, sidecars, program)
    else:
        sentences = _from_tables(sidecars, program)
    if own.fd_thresh and any(_censors_more(about, own.fd_thresh) for about in sidecars):
        sentences.append(
            f"Volumes with a framewise displacement above {own.fd_thresh:g} mm were censored."
        )
    if own.dummy_scans:
        sentences.append(f"The first {own.dummy_scans} volumes of each run were discarded.")
    elif own.dummy_scans is None and any(about["NonSteadyStateVolumes"] for about in sidecars):
        sentences.append("Volumes that preprocessing marked as non-steady-state were discarded.")
    if any(about["LowestCoverage"] is not None for about in sidecars):
        sentences.append(f"The minimum coverage of a region in a run was {own.min_coverage:.0%}.")
    if settings.regions.average_networks:
        sentences.append("The regions of each network were averaged with equal weights.")
    pools = {"sessions": selection.pool_sessions, "tasks": selection.pool_tasks}
    if pooled := [name for name, wanted in pools.items() if wanted]:
        sentences.append(f"Each participant's {' and '.join(pooled)} were pooled as runs.")
    return [" ".join(sentences + noted(sidecars))]
