"""What the reports say of fMRI."""

from importlib.metadata import version
from pathlib import Path

from bids_sgimme.io.files import read_json, read_text, read_tsv
from bids_sgimme.io.glossary.fmri import ENDINGS
from bids_sgimme.io.names import entities_of
from bids_sgimme.report.blocks import Chapter, Picture, counted, listing
from bids_sgimme.report.references import Reference
from bids_sgimme.settings import Settings
from bids_sgimme.settings.signals import Extraction

#: By the label of the atlas.
_ATLASES = {
    "Dosenbach2010": Reference(
        "Dosenbach et al., 2010",
        "Dosenbach, N. U. F. and others",
        2010,
        "Prediction of individual brain maturity using fMRI",
        "Science",
    ),
    "Power2011": Reference(
        "Power et al., 2011",
        "Power, J. D. and others",
        2011,
        "Functional network organization of the human brain",
        "Neuron",
    ),
    "Seitzman2018": Reference(
        "Seitzman et al., 2020",
        "Seitzman, B. A. and others",
        2020,
        "A set of functionally-defined brain regions with improved representation of the "
        "subcortex and cerebellum",
        "NeuroImage",
    ),
}
REFERENCES = tuple(_ATLASES.values())

_CONFOUNDS = {
    "simple": ["cosine high-pass terms", "24 motion terms", "the white-matter and CSF means"],
    "scrubbing": ["cosine high-pass terms", "24 motion terms", "8 white-matter and CSF terms"],
    "compcor": ["cosine high-pass terms", "24 motion terms", "anatomical CompCor components"],
    "ica_aroma": ["cosine high-pass terms", "the white-matter and CSF means"],
    "none": [],
}

_CAPTIONS = {
    "regions": "The regions over the run's mean image, with left on the left. Any numbers are "
    "those of the table of coverage.",
    "series": "Framewise displacement (FD) with its limit, and each region's series in standard "
    "scores. Orange marks censored volumes, and regions without values.",
}


def _extraction(settings: Extraction, label: str, kind: str, space: str | None) -> list[str]:
    cited = f" ({_ATLASES[label].cited_as})" if label in _ATLASES else ""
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


def _chapter(out: Path, series: Path) -> Chapter:
    about, stem = read_json(series.with_suffix(".json")), series.name
    stem = stem.removesuffix(f"_{ENDINGS['timeseries']}")
    table = read_tsv(series.with_name(f"{stem}_{ENDINGS['coverage']}"), ("missing", "network"))
    entities = entities_of(series)
    shown = [key for key in entities if key not in ("sub", "space", "stat")]
    title = ", ".join(f"{key.replace('ses', 'session')} {entities[key]}" for key in shown)
    kept, motion = about["Volumes"] - about["CensoredVolumes"], about["MeanFramewiseDisplacement"]
    finding = f"fMRI, {title}: {kept} of {about['Volumes']} volumes "
    finding += f"({kept * about['RepetitionTime']:g} s) are left after censoring."
    finding += "" if motion is None else f" Mean framewise displacement is {motion:.2f} mm."
    if lost := table["missing"].notna().sum():
        finding += f" No values for {counted(lost, 'region')} of {len(table)}."
    if about["Unusable"]:
        finding += f" The run is left out: {about['Unusable']}"
    pictures = [
        Picture(name, caption, read_text(path), wide=True)
        for name, caption in _CAPTIONS.items()
        if name in about["Figures"] and (path := out / about["Figures"][name]).is_file()
    ]
    table = table.assign(number=range(1, len(table) + 1)).fillna({"missing": "", "network": ""})
    headings = {"number": "No.", "Node": "Region", "network": "Network", "coverage": "Coverage"}
    listings = [listing("Coverage", table, headings | {"missing": "Why it has no values"})]
    text = f"From {about['Sources'][0].split('/')[-1]}."
    return Chapter(f"fMRI: {title}", [finding], text, pictures, listings)


def participant_chapters(out: Path, person: str) -> list[Chapter]:
    """Return a chapter on each of a person's extracted runs."""
    found = sorted((out / person).glob(f"**/func/{person}_*_{ENDINGS['timeseries']}"))
    return [_chapter(out, path) for path in found if path.with_suffix(".json").exists()]
