"""The methods text of fMRI."""

from collections import Counter
from importlib.metadata import version
from typing import Any

from bids_sgimme.settings import Settings
from bids_sgimme.settings.signals import Extraction
from bids_sgimme.signals.atlas import Atlas

#: Of the extracted runs.
Sidecars = list[dict[str, Any]]

#: By the label of the atlas.
_CITED = {
    "Dosenbach2010": "Dosenbach et al., 2010",
    "Power2011": "Power et al., 2011",
    "Seitzman2018": "Seitzman et al., 2020",
}
_CONFOUNDS = {
    "simple": ["cosine high-pass terms", "24 motion terms", "the white-matter and CSF means"],
    "scrubbing": ["cosine high-pass terms", "24 motion terms", "8 white-matter and CSF terms"],
    "compcor": ["cosine high-pass terms", "24 motion terms", "anatomical CompCor components"],
    "ica_aroma": ["cosine high-pass terms", "the white-matter and CSF means"],
    "none": [],
}


def _extraction(settings: Extraction, label: str, kind: str, space: str | None) -> list[str]:
    cited = f" ({_CITED[label]})" if label in _CITED else ""
    how = {
        "spheres": f"averaged inside the brain mask in {settings.radius:g} mm spheres around the "
        "coordinates",
        "parcels": "averaged inside the brain mask in the parcels",
        "dlabel": "averaged over the grayordinates of the parcels",
        "maps": "fitted inside the brain mask, by least squares, with all the maps",
    }[kind]
    cleaned = ", cleaned by ICA-AROMA," if settings.denoise_strategy == "ica_aroma" else ""
    where = f" in {space} space" if space else ""
    sentences = [f"Preprocessed BOLD{where}{cleaned} was {how} of the {label} atlas{cited}."]
    terms = _CONFOUNDS[settings.denoise_strategy]
    if settings.global_signal:
        terms = [*terms, "the global signal"]
    if terms:
        sentences.append(
            f"With nilearn {version('nilearn')}, these were regressed out of the uncensored "
            f"volumes: {', '.join(terms)}. No low-pass filter was applied."
        )
    if settings.denoise_strategy == "scrubbing":
        sentences.append(
            "Volumes with a standardised DVARS above 1.5, and stretches of fewer than five "
            "volumes between outliers, were censored."
        )
    return sentences


def _denoised_elsewhere(sidecars: Sidecars) -> list[str]:
    def values(key: str) -> list[Any]:
        return sorted({about[key] for about in sidecars if about.get(key)})

    pipelines = " and ".join(values("DenoisedBy"))
    sentences = [
        f"Regional time series were taken, already denoised, from {pipelines}; volumes that "
        "it had deleted or filled in were treated as gaps."
    ]
    for side in ("High", "Low"):
        if cutoffs := " or ".join(f"{hz:.3g}" for hz in values(f"{side}PassCutoff")):
            sentences.append(f"They had been {side.lower()}-pass filtered at {cutoffs} Hz.")
    return sentences


def noted(sidecars: Sidecars) -> list[str]:
    """Say where runs were not treated as the settings have it, and how many."""
    counts = Counter(note for about in sidecars for note in about.get("Notes", ()))
    return [f"{count} of {len(sidecars)} runs: {note}" for note, count in sorted(counts.items())]


def fmri_methods(
    settings: Settings, *, atlas: Atlas | None, space: str | None, sidecars: Sidecars
) -> list[str]:
    """Describe how the series were made; ``atlas`` is None if another pipeline made them."""
    own, selection = settings.extraction, settings.selection
    if atlas:
        sentences = _extraction(own, atlas.label, atlas.kind, space)
    else:
        sentences = _denoised_elsewhere(sidecars)
    sentences.append(f"A region less than {own.min_coverage:.0%} covered counted as missing.")
    if settings.regions.average_networks:
        sentences.append("The regions of each network were averaged with equal weights.")
    if own.fd_thresh and any(about["MeanFramewiseDisplacement"] is not None for about in sidecars):
        sentences.append(
            f"Volumes with a framewise displacement above {own.fd_thresh:g} mm were censored."
        )
    if own.dummy_scans is None:
        sentences.append("Any volumes that preprocessing marked as not steady were left out.")
    elif own.dummy_scans:
        sentences.append(f"The first {own.dummy_scans} volumes of each run were left out.")
    pools = {"sessions": selection.pool_sessions, "tasks": selection.pool_tasks}
    if pooled := [name for name, wanted in pools.items() if wanted]:
        sentences.append(f"Each person's {' and '.join(pooled)} were pooled as runs.")
    return [" ".join(sentences + noted(sidecars))]
