"""What the group page and the participant pages say of EEG."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import read_json, read_text, read_tsv
from bids_sgimme.report.blocks import Chapter, Listing, Picture, Verdict, listing, picture
from bids_sgimme.report.reporter import in_every_study, shared_range
from bids_sgimme.report.wording import counted
from bids_sgimme.signals.eeg.glossary import ENDINGS, FIGURES, REMOVAL_RULES
from bids_sgimme.signals.eeg.plots import plot_band_power, plot_spectra
from bids_sgimme.signals.eeg.scalp import MIN_MAPPED, draw_heads, heads_size

_LOSSES = {
    "FlatSeconds": "flat or missing",
    "MarkedBadSeconds": "marked bad",
    "RejectedSeconds": "over the amplitude limit",
}
_MEASURES = {
    "theta_beta": "theta:beta",
    "alpha_peak": "Alpha peak, Hz",
    "aperiodic_exponent": "Exponent",
    "aperiodic_offset": "Offset",
    "alpha_asymmetry": "Asymmetry",
}


def _density_range(spectra: pd.DataFrame) -> pd.DataFrame:
    return spectra[spectra["density"] > 0].groupby("frequency")["density"].agg(["min", "max"])


def _usual(channels: pd.DataFrame) -> pd.DataFrame:
    return channels.dropna().groupby("channel").median(numeric_only=True)


def _pictures(saved: Saved, power: pd.DataFrame) -> list[Picture]:
    """Draw spectra, band power and scalp maps, each on one scale for all tasks and sessions."""
    bands = saved.summary["Bands"]
    densities = pd.concat(in_every_study(saved, "spectrum", _density_range))
    densities = densities[
        (densities.index > 0) & (densities.index <= 1.5 * np.max(list(bands.values())))
    ]
    logs = shared_range(saved, "power")[[f"{b}_log" for b in bands]]

    def spectra(ax: Axes) -> None:
        plot_spectra(saved.table("spectrum"), bands, ax).set_ylim(
            0.7 * densities["min"].min(), 1.4 * densities["max"].max()
        )

    def dots(ax: Axes) -> None:
        plot_band_power(power, bands, ax).set_ylim(
            logs.min(axis=None) - 0.1, logs.max(axis=None) + 0.1
        )

    pictures = [
        picture("spectra", "Each person's spectrum over the whole scalp.", spectra, (5, 3.4)),
        picture("bands", "Absolute power; a dot is a person.", dots, (5, 3.4)),
    ]
    channels = saved.table("topography", ("channel",)).dropna() if saved.has("topography") else None
    if channels is not None and channels["channel"].nunique() >= MIN_MAPPED:
        usual, top = _usual(channels), pd.concat(in_every_study(saved, "topography", _usual)).max()
        maps, places = usual[list(bands)], usual[["x", "y", "z"]].to_numpy()
        titles = [f"{_spoken(band)}\n0 to {top[band]:.3g} µV²" for band in bands]
        shares = (maps / top[list(bands)]).to_numpy().T
        heads = partial(draw_heads, shares, places, titles=titles, signed=False)
        drawn = picture("scalp", "Median power at each channel.", heads, heads_size(len(bands)))
        pictures.append(replace(drawn, wide=True))
    return pictures


def _spoken(name: str) -> str:
    return name.replace("_", " ")


def _power_findings(power: pd.DataFrame, summary: dict[str, Any]) -> list[str]:
    medians = ", ".join(f"{_spoken(b)} {power[b].median():.3g}" for b in summary["Bands"])
    findings = [f"Median power in µV²: {medians}."]
    if "alpha_peak" not in power:
        return findings
    peaks, exponents = power["alpha_peak"].dropna(), power["aperiodic_exponent"].dropna()
    if len(peaks):
        text = f"Alpha peaks at {peaks.median():.1f} Hz ({peaks.min():.1f} to {peaks.max():.1f})."
        low, high = summary["Bands"].get("alpha", (0, np.inf))
        spilling = int((~peaks.between(low + 0.5, high - 0.5)).sum())
        if spilling and not summary["Anchored"]:
            text += (
                f" In {counted(spilling, 'person', 'people')} it spills over the band's edge, "
                "which --eeg-anchor-bands would prevent."
            )
        if lacking := len(power) - len(peaks):
            text += f" Without a peak: {counted(lacking, 'person', 'people')}"
            text += ", whose bands are the fixed ones." if summary["Anchored"] else "."
        findings.append(text)
    if len(exponents):
        findings.append(
            f"The aperiodic exponent is {exponents.median():.2f} ({exponents.min():.2f} to "
            f"{exponents.max():.2f})."
        )
    return findings


def _power_chapter(saved: Saved) -> Chapter:
    power, bands = saved.table("power"), saved.summary["Bands"]
    headings = {"participant_id": "Person"} | {name: _spoken(name) for name in bands}
    headings |= {name: heading for name, heading in _MEASURES.items() if name in power}
    pictures, people = _pictures(saved, power), counted(len(power), "person", "people")
    peak = power.get("alpha_peak", pd.Series()).median()
    key_figures = {} if pd.isna(peak) else {"Alpha peak": f"{peak:.1f} Hz"}
    strongest = power[list(bands)].median().idxmax()
    answer = f"Most power is in {_spoken(strongest)}"
    answer += "." if pd.isna(peak) else f"; alpha peaks at {peak:.1f} Hz."
    return Chapter(
        "Spectra and band power",
        _power_findings(power, saved.summary),
        pictures=pictures,
        listings=[listing("Each person's measures; power is in µV²", power, headings)],
        verdicts=[Verdict("What does the EEG look like?", answer, evidence=f"medians of {people}")],
        cover=pictures[0],
        key_figures=key_figures,
    )


def _recordings_chapter(saved: Saved) -> Chapter:
    recordings = saved.table("recordings", ("file", "reason"))
    used, cautions = recordings[recordings["reason"].isna()], []
    findings = [f"{len(used)} of {counted(len(recordings), 'recording')} could be used."]
    if len(used) < len(recordings):
        cautions.append(f"Left out: {counted(len(recordings) - len(used), 'EEG recording')}.")
    if used["channels"].nunique() > 1:
        cautions.append(
            f"Recordings have from {used['channels'].min():g} to {used['channels'].max():g} "
            "channels. Whole-scalp power depends on the cap, so compare people with care."
        )
    if 0 < used["components"].count() < len(used):
        cautions.append("Some recordings went without ICA, so artefacts may set them apart.")
    if reason := saved.summary["NoNetworks"]:
        findings.append(f"No networks were estimated from its time series. {reason}")
    headings = {"participant_id": "Person", "file": "File", "usable_seconds": "Usable s"}
    headings |= {"channels": "Channels", "bad_channels": "Bad", "components": "Components"}
    headings |= {"removed_components": "Removed", "reason": "Left out because"}
    shown = recordings.assign(
        file=[Path(file).name for file in recordings["file"]],
        reason=recordings["reason"].fillna(""),
    )
    table = listing("Recordings", shown, headings, flags=shown["reason"].tolist())
    return Chapter("EEG recordings", findings, listings=[table], cautions=cautions, diagnostic=True)


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on everyone's spectra and recordings."""
    quality = _recordings_chapter(saved)
    return [_power_chapter(saved), quality] if saved.has("power") else [quality]


def _components(table: pd.DataFrame) -> list[Listing]:
    if table.empty:
        return []
    table = table.dropna(axis=1, how="all").assign(reason=table["reason"].fillna(""))
    headings = {"component": "Component", "status": "Status", "reason": "Rule", "kind": "Class"}
    headings |= {"brain": "P(brain)", "eye": "P(eye)", "frontal_correlation": "r frontal"}
    headings |= {"eog_correlation": "r EOG", "variance_share": "Share of variance"}
    return [listing("Components", table, {k: v for k, v in headings.items() if k in table})]


def _why_removed(component: dict[Any, Any]) -> str:
    """Word the rule that removed a component, with the numbers that met it."""
    eyes = np.fmax(component["frontal_correlation"], component["eog_correlation"])
    return REMOVAL_RULES[component["reason"]].evidence.format(eye_correlation=eyes, **component)


def _removed(record: dict[str, Any], components: pd.DataFrame) -> Listing:
    fate = "dropped" if "interpolation" in record["Skipped"] else "interpolated"
    rows = [[f"{record[key]:.1f} s", why] for key, why in _LOSSES.items() if record[key]]
    if record["OtherChannels"]:
        rows.append([", ".join(record["OtherChannels"]), "not EEG, or not on the scalp"])
    rows += [[f"channel {name}", f"{why}; {fate}"] for name, why in record["BadChannels"].items()]
    rows += [
        [f"component {part['component']}", _why_removed(part)]
        for part in components.to_dict("records")
        if part["status"] == "removed"
    ]
    return Listing("What was removed", ["What", "Why"], rows, [False, False])


def _chapter(path: Path, figures: Path) -> Chapter:
    record, stem = read_json(path), path.name.removesuffix(f"_{ENDINGS['record']}")
    name = stem.partition("_")[2].replace("_", ", ").replace("-", " ")
    title = f"EEG: {name}" if name else "EEG"
    if "Excluded" in record:
        return Chapter(title, [f"Not used: {record['Excluded']}"])
    finding = (
        f"{record['UsableSeconds']:g} of {record['Seconds']:.0f} s are usable; bad "
        f"channels: {len(record['BadChannels'])} of {record['Channels']}"
    )
    if record["Components"]:
        count = len(record["RemovedComponents"])
        finding += f"; components removed: {count} of {record['Components']}"
    notes = [f"It went without {step}, because {why}." for step, why in record["Skipped"].items()]
    if not record["Cleaned"]:
        notes.append("It was taken as already cleaned.")
    if record.get("AverageReference") is False:
        notes.append("It is not on the average reference.")
    if record["Positions"]:
        notes.append(f"Positions are from {record['Positions']}.")
    if peak := record.get("AlphaPeak"):
        notes.append(f"Alpha peaks at {peak:.1f} Hz.")
    if exponent := record.get("AperiodicExponent"):
        notes.append(f"The aperiodic exponent is {exponent:.2f}.")
    if record.get("UnitsFrom") == "channels.tsv":
        notes.append("Units are from channels.tsv, since those in its header are missing or wrong.")
    if projectors := record.get("Projectors"):
        notes.append(f"Its projectors were applied: {', '.join(projectors)}.")
    table = path.with_name(f"{stem}_{ENDINGS['components']}")
    components = read_tsv(table, ("reason",)) if table.exists() else pd.DataFrame()
    listings = [_removed(record, components), *_components(components)]
    files = {kind: figures / f"{stem}_desc-{kind}_eeg.svg" for kind in FIGURES}
    pictures = [
        Picture(kind, FIGURES[kind], read_text(file), wide=kind in ("topography", "components"))
        for kind, file in files.items()
        if file.exists()
    ]
    return Chapter(title, [finding + "."], " ".join(notes), pictures, listings)


def participant_chapters(out: Path, person: str) -> list[Chapter]:
    """Return a chapter on each of a person's recordings."""
    records = sorted((out / person).glob(f"**/eeg/{person}_*{ENDINGS['record']}"))
    own = [path for path in records if "_desc-unmixed_" not in path.name]
    return [_chapter(path, out / person / "figures") for path in own]
