"""What the reports say of fMRI."""

from importlib.metadata import version
from pathlib import Path

from bids_sgimme.report.blocks import Chapter
from bids_sgimme.report.references import Reference
from bids_sgimme.settings.signals import Extraction

REFERENCES = (
    Reference(
        "Dosenbach et al., 2010",
        "Dosenbach, N. U. F. and others",
        2010,
        "Prediction of individual brain maturity using fMRI",
        "Science",
    ),
)

_CONFOUNDS = {
    "simple": "cosine high-pass terms, 24 motion terms, and the white-matter and CSF means",
    "scrubbing": "cosine high-pass terms, 24 motion terms, and 8 white-matter and CSF terms",
    "compcor": "cosine high-pass terms, 24 motion terms, and anatomical CompCor components",
}


def fmri_methods(settings: Extraction, atlas: str | None, spheres: bool) -> list[str]:
    """Describe how the series were made; ``atlas`` is None if they came ready-made."""
    if atlas is None:
        sentences = ["Regional time series were taken, already denoised, from the input dataset."]
    else:
        where = f"{settings.radius:g} mm spheres around coordinates" if spheres else "parcels"
        cited = " (Dosenbach et al., 2010)" if atlas == "Dosenbach2010" else ""
        sentences = [
            f"Preprocessed BOLD was averaged inside the brain mask in {where} of the {atlas} "
            f"atlas{cited}."
        ]
        if settings.denoise_strategy in _CONFOUNDS:
            sentences.append(
                f"With nilearn {version('nilearn')}, {_CONFOUNDS[settings.denoise_strategy]} were "
                "regressed out of the uncensored volumes; no low-pass filter was applied."
            )
    sentences.append(f"A region less than {settings.min_coverage:.0%} covered counted as missing.")
    if settings.fd_thresh:
        sentences.append(
            f"Volumes with a framewise displacement above {settings.fd_thresh:g} mm were censored."
        )
    if settings.dummy_scans is None:
        sentences.append("Any volumes that fMRIPrep marked as not steady were left out.")
    elif settings.dummy_scans:
        sentences.append(f"The first {settings.dummy_scans} volumes of each run were left out.")
    return [" ".join(sentences)]


def participant_chapters(out: Path, person: str) -> list[Chapter]:
    """Return the chapters on a person's runs."""
    return []
