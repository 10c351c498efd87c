"""What the group page and the participant pages say of EEG."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import read_json, read_text
from bids_sgimme.report.blocks import Chapter, Listing, Picture, listing, picture
from bids_sgimme.report.wording import counted
from bids_sgimme.signals.eeg.glossary import ENDINGS, FIGURES
from bids_sgimme.signals.eeg.plots import plot_band_power, plot_spectra

_LOSSES = {
    "FlatSeconds": "flat or missing",
    "MarkedBadSeconds": "marked bad",
    "RejectedSeconds": "over the amplitude limit",
}


def _pictures(saved: Saved, power: pd.DataFrame) -> list[Picture]:
    bands = saved.summary["Bands"]
    spectra = partial(plot_spectra, saved.table("spectrum"), bands)
    dots = partial(plot_band_power, power, bands)
    return [
        picture("spectra", "Each person's spectrum over the whole scalp.", spectra, (5, 3.4)),
        picture("bands", "Absolute power; a dot is a person.", dots, (5, 3.4)),
    ]


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on everyone's band power and recordings."""
    recordings = saved.table("recordings", ("file", "reason"))
    used = recordings[recordings["reason"].isna()]
    people = counted(used["participant_id"].nunique(), "person", "people")
    finding = f"EEG band power was measured in {people}."
    if len(used) < len(recordings):
        finding += f" Left out: {counted(len(recordings) - len(used), 'recording')}."
    findings = [finding]
    if used["channels"].nunique() > 1:
        findings.append(
            f"Recordings have from {used['channels'].min():g} to {used['channels'].max():g} "
            "channels. Whole-scalp power depends on the cap, so compare people with care."
        )
    if 0 < used["components"].count() < len(used):
        findings.append("Some recordings went without ICA, so artefacts may set them apart.")
    if reason := saved.summary["NoNetworks"]:
        findings.append(f"No networks were estimated from its time series. {reason}")
    headings = {"participant_id": "Person", "file": "File", "usable_seconds": "Usable s"}
    headings |= {"channels": "Channels", "bad_channels": "Bad", "components": "Components"}
    headings |= {"removed_components": "Removed", "reason": "Left out because"}
    shown = recordings.assign(
        file=[Path(file).name for file in recordings["file"]],
        reason=recordings["reason"].fillna(""),
    )
    quality = Chapter("EEG recordings", findings, listings=[listing("Recordings", shown, headings)])
    if not saved.has("power"):
        return [quality]
    power = saved.table("power")
    headings = {"participant_id": "Person"}
    headings |= {name: name.replace("_", " ") for name in saved.summary["Bands"]}
    headings |= {"theta_beta": "theta:beta"} if "theta_beta" in power else {}
    table = listing("Absolute power in µV²", power, headings)
    return [Chapter("Band power", pictures=_pictures(saved, power), listings=[table]), quality]


def _removed(record: dict[str, Any]) -> Listing:
    fate = "dropped" if "interpolation" in record["Skipped"] else "interpolated"
    rows = [[f"{record[key]:.1f} s", why] for key, why in _LOSSES.items() if record[key]]
    if record["OtherChannels"]:
        rows.append([", ".join(record["OtherChannels"]), "not EEG, or not on the scalp"])
    rows += [[f"channel {name}", f"{why}; {fate}"] for name, why in record["BadChannels"].items()]
    rows += [
        [f"component {part['Number']}", f"{part['Kind']}, probability {part['Probability']:.2f}"]
        for part in record["RemovedComponents"]
    ]
    return Listing("What was removed", ["What", "Why"], rows, [False, False])


def _chapter(path: Path, figures: Path) -> Chapter:
    record, stem = read_json(path), path.name.removesuffix(f"_{ENDINGS['record']}")
    name = stem.partition("_")[2].replace("_", ", ").replace("-", " ")
    title = f"EEG: {name}" if name else "EEG"
    if "Excluded" in record:
        text = f"Not used: {record['Excluded']}"
        return Chapter(title, [f"{title}. {text}"], text)
    finding = (
        f"{title}. {record['UsableSeconds']:g} of {record['Seconds']:.0f} s are usable; bad "
        f"channels: {len(record['BadChannels'])} of {record['Channels']}"
    )
    if record["Components"]:
        count = len(record["RemovedComponents"])
        finding += f"; components removed: {count} of {record['Components']}"
    notes = [f"It went without {step}, because {why}." for step, why in record["Skipped"].items()]
    notes += ["It was taken as already cleaned."] * (not record["Cleaned"])
    notes += [f"Positions are from {record['Positions']}."] * bool(record["Positions"])
    files = {kind: figures / f"{stem}_desc-{kind}_eeg.svg" for kind in FIGURES}
    pictures = [
        Picture(kind, FIGURES[kind], read_text(file), wide=kind in ("topography", "components"))
        for kind, file in files.items()
        if file.exists()
    ]
    return Chapter(title, [finding + "."], " ".join(notes), pictures, [_removed(record)])


def participant_chapters(out: Path, person: str) -> list[Chapter]:
    """Return a chapter on each of a person's recordings."""
    records = sorted((out / person).glob(f"**/eeg/{person}_*{ENDINGS['record']}"))
    return [_chapter(path, out / person / "figures") for path in records]
