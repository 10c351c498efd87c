"""Methods text, from the settings and versions that were used."""

from importlib.metadata import version

from bids_sgimme import __version__
from bids_sgimme.settings import Settings
from bids_sgimme.settings.signals import Extraction

_CONFOUNDS = {
    "simple": "cosine high-pass terms, 24 motion terms, and the white-matter and CSF means",
    "scrubbing": "cosine high-pass terms, 24 motion terms, and 8 white-matter and CSF terms",
    "compcor": "cosine high-pass terms, 24 motion terms, and anatomical CompCor components",
}

_STOPS = {
    "standard": "until fit was excellent or no path was significant",
    "significance": "until no path was significant",
    "model fit": "until fit was excellent",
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


def inclusion_methods(settings: Settings, repetition_times: list[float]) -> str:
    """Describe who was analysed."""
    if not repetition_times:
        return "No repetition time was given, so usable time in seconds was not checked."
    times = ", ".join(f"{seconds:g}" for seconds in repetition_times)
    return f"People needed {settings.people.min_time:g} s of usable data (TR {times} s)."


def gimme_methods(settings: Settings, repetition_times: list[float]) -> list[str]:
    """Describe the search."""
    gimme = settings.gimme
    sentences = [
        inclusion_methods(settings, repetition_times),
        "Each person's contemporaneous and lag-1 paths were estimated as a unified structural "
        "equation model with free autoregressive paths, by maximum likelihood from pairs of "
        "consecutive, uncensored time points within a run.",
        f"Paths were chosen by GIMME (Gates & Molenaar, 2012) in bids-sgimme {__version__}, with "
        f"Bonferroni-corrected tests at α = {gimme.alpha:g}.",
        f"A group path had to be significant for more than {gimme.group_cutoff:.0%} of people.",
    ]
    if gimme.subgroups:
        sentences.append(
            "Following S-GIMME (Gates et al., 2017), people were clustered by Walktrap (Pons & "
            "Latapy, 2005) on the signed significant paths that they share, and a subgroup path "
            f"had to be significant for more than {gimme.subgroup_cutoff:.0%} of a subgroup."
        )
    sentences.append(f"Individual paths were added {_STOPS[gimme.stop]}.")
    if gimme.stop != "significance":
        sentences.append(
            "Excellent meant two of RMSEA ≤ .05, SRMR ≤ .05, NNFI ≥ .95 and CFI ≥ .95."
        )
    return [" ".join(sentences)]
