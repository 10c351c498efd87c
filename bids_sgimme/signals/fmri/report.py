"""What the participant pages say of fMRI."""

from pathlib import Path

from bids_sgimme.io.files import read_json, read_text, read_tsv
from bids_sgimme.io.names import entities_of
from bids_sgimme.report.blocks import Chapter, Picture, listing
from bids_sgimme.report.wording import counted, joined
from bids_sgimme.signals.fmri.glossary import ENDINGS

_CAPTIONS = {
    "cortex": "The regions on an average inflated cortex, placed to within a few mm. Blue-grey "
    "marks where the run has no signal, as on the medial wall. Any numbers are those of the "
    "table of coverage.",
    "regions": "The regions over the run's mean image, with left on the left. In MNI space, "
    "the template shows in blue-grey where the run has no signal. Any numbers are those of "
    "the table of coverage.",
    "series": "Framewise displacement (FD) with its limit, and each region's series in standard "
    "scores. Orange marks censored volumes, and regions without values.",
}
#: A run is of doubtful quality above this share of censored volumes, or this mean FD in mm.
MAX_CENSORED, MAX_MEAN_FD = 0.2, 0.3


def motion_concerns(censored: float, mean_fd: float | None) -> list[str]:
    """Say what is wrong with a run's motion, in clauses."""
    concerns = [f"{censored:.0%} of the volumes are censored"] if censored > MAX_CENSORED else []
    if mean_fd is not None and mean_fd > MAX_MEAN_FD:
        concerns.append(f"the head moved by {mean_fd:.2f} mm between volumes, on average")
    return concerns


def _chapter(out: Path, series: Path) -> Chapter:
    about, stem = read_json(series.with_suffix(".json")), series.name
    stem = stem.removesuffix(f"_{ENDINGS['timeseries']}")
    table = read_tsv(series.with_name(f"{stem}_{ENDINGS['coverage']}"), ("missing", "network"))
    entities = entities_of(series)
    shown = [key for key in entities if key not in ("sub", "space", "stat")]
    title = ", ".join(f"{key.replace('ses', 'session')} {entities[key]}" for key in shown)
    kept, motion = about["Volumes"] - about["CensoredVolumes"], about["MeanFramewiseDisplacement"]
    finding = f"{kept} of {about['Volumes']} volumes "
    finding += f"({kept * about['RepetitionTime']:g} s) " if about["RepetitionTime"] else ""
    finding += "are left after censoring."
    finding += "" if motion is None else f" Mean framewise displacement is {motion:.2f} mm."
    if lost := table["missing"].notna().sum():
        finding += f" No values for {counted(lost, 'region')} of {len(table)}."
    concerns = motion_concerns(about["CensoredVolumes"] / about["Volumes"], motion)
    cautions = [f"fMRI, {title}: {joined(concerns)}."] if concerns else []
    if about["Unusable"]:
        cautions = [f"fMRI, {title}: The run is left out: {about['Unusable']}"]
    pictures = [
        Picture(name, caption, read_text(path), wide=True)
        for name, caption in _CAPTIONS.items()
        if name in about["Figures"] and (path := out / about["Figures"][name]).is_file()
    ]
    table = table.assign(number=range(1, len(table) + 1)).fillna({"missing": "", "network": ""})
    headings = {"number": "No.", "Node": "Region", "network": "Network", "coverage": "Coverage"}
    headings["missing"] = "Why it has no values"
    listings = [listing("Coverage", table, headings, flags=table["missing"])]
    text = f"From {about['Sources'][0].split('/')[-1]}."
    text += "".join(f" In this run, {note}" for note in about.get("Notes", ()))
    return Chapter(f"fMRI: {title}", [finding], text, pictures, listings, cautions=cautions)


def participant_chapters(out: Path, person: str) -> list[Chapter]:
    """Return a chapter on each of a person's extracted runs."""
    found = sorted((out / person).glob(f"**/func/{person}_*_{ENDINGS['timeseries']}"))
    return [_chapter(out, path) for path in found if path.with_suffix(".json").exists()]
