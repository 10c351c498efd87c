"""The methods text of fMRI."""

from importlib.metadata import version

from bids_sgimme.settings import Settings
from bids_sgimme.settings.signals import Extraction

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
    terms = _CONFOUNDS[settings.denoise_strategy] + ["the global signal"] * settings.global_signal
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


def _ready_made(low_pass: list[float]) -> list[str]:
    sentences = [
        "Regional time series were taken, already denoised, from the input dataset; volumes that "
        "its pipeline had deleted or filled in were treated as gaps."
    ]
    if low_pass:
        cutoffs = " or ".join(f"{hz:g}" for hz in low_pass)
        sentences.append(f"They had been low-pass filtered at {cutoffs} Hz.")
    return sentences


def fmri_methods(
    settings: Settings, atlas: tuple[str, str] | None, space: str | None, low_pass: list[float]
) -> list[str]:
    """Describe how the series were made. ``atlas`` is a label and a kind; None if ready-made."""
    own, selection = settings.extraction, settings.selection
    sentences = _extraction(own, *atlas, space) if atlas else _ready_made(low_pass)
    sentences.append(f"A region less than {own.min_coverage:.0%} covered counted as missing.")
    if settings.regions.average_networks:
        sentences.append("The regions of each network were averaged with equal weights.")
    if own.fd_thresh:
        sentences.append(
            f"Volumes with a framewise displacement above {own.fd_thresh:g} mm were censored."
        )
    if own.dummy_scans is None:
        sentences.append("Any volumes that fMRIPrep marked as not steady were left out.")
    elif own.dummy_scans:
        sentences.append(f"The first {own.dummy_scans} volumes of each run were left out.")
    pooled = ["sessions"] * selection.pool_sessions + ["tasks"] * selection.pool_tasks
    if pooled:
        sentences.append(f"Each person's {' and '.join(pooled)} were pooled as runs.")
    return [" ".join(sentences)]
