"""What the report says of the comparison of EEG measures."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from bids_sgimme.comparison.eeg.families import AT, CHANNELS, PRIMARY, SPECTRUM
from bids_sgimme.comparison.eeg.glossary import GLOSSARY
from bids_sgimme.comparison.eeg.plots import (
    draw_mean_spectra,
    draw_scalp_effects,
    draw_spectrum_effect,
)
from bids_sgimme.comparison.findings import Record, direction, evidence, over_conditions, relation
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Picture, Verdict, listing, picture, strength_of
from bids_sgimme.report.wording import joined, p_equals
from bids_sgimme.signals.eeg.scalp import MIN_MAPPED, heads_size

#: More contrasts than this are in the tables alone.
MAX_DRAWN = 6
MAX_CHANNELS_NAMED = 4
_COLUMNS = (
    "measure",
    "contrast",
    "n_people",
    "effect",
    "ci_low",
    "ci_high",
    "d",
    "p",
    "q",
    "p_fwe",
)


def _spoken(measure: str) -> str:
    return measure.removesuffix("_log").replace("_", " ")


def _question(about: Record) -> str:
    column = about["Column"]
    if column and about["By"]:
        return f"Does the change in EEG power {over_conditions(about)} depend on {column}?"
    if about["By"]:
        return f"Does EEG power change {over_conditions(about)}?"
    return f"Does EEG power {relation(about)} {column}?"


def _where(found: pd.DataFrame, band: Any) -> str:
    """Name the channels at which a band's effect survives correction, the clearest first."""
    same = (found["contrast"] == band.contrast) & (found["effect"] * band.effect > 0)
    places = (
        measure.partition(AT) for measure in found[same & (found["family"] == CHANNELS)]["measure"]
    )
    channels = [channel for name, _, channel in places if f"{name}_log" == band.measure]
    if len(channels) > MAX_CHANNELS_NAMED:
        return f", at {len(channels)} channels led by {joined(channels[:MAX_CHANNELS_NAMED])}"
    return f", at {joined(channels)}" if channels else ""


def _verdict(about: Record, effects: pd.DataFrame, alpha: float) -> Verdict:
    if about["OmnibusP"] > alpha:
        d = about["DetectableD"]
        power = f"; power was 80% for d = {d:.2f} in one band" if d else ""
        return Verdict(
            _question(about), "No evidence that it does.", "none", evidence(about) + power
        )
    found = effects[effects["q"] <= alpha].sort_values("p", kind="stable")
    band = next(effects[effects["family"] == PRIMARY].nsmallest(1, "p").itertuples())
    way = direction(about["Contrasts"][band.contrast], band.effect) + _where(found, band)
    names = list(dict.fromkeys(map(_spoken, found["measure"][found["family"] == PRIMARY])))
    answer = f"Yes. No single band survives correction; as a lead only, {_spoken(band.measure)}"
    if names:
        answer = f"Yes, in {joined(names)}. {_spoken(band.measure).capitalize()}"
    answer += f" power {way}."
    return Verdict(_question(about), answer, strength_of(about["OmnibusP"], alpha), evidence(about))


def _findings(effects: pd.DataFrame, alpha: float) -> Iterator[str]:
    found = effects[effects["q"] <= alpha].sort_values("p")
    for row in found[found["family"] == PRIMARY].head(MAX_DRAWN).itertuples():
        yield (
            f"{_spoken(row.measure).capitalize()} power, {row.contrast}: {row.effect:+.2g} log10 "
            f"({row.ci_low:.2g} to {row.ci_high:.2g}), or {10**row.effect - 1:+.0%}; d = "
            f"{row.d:.2f}, {p_equals(row.q, 'q')}."
        )
    if others := list(dict.fromkeys(found[found["family"] == "other measures"]["measure"])):
        yield f"Other measures that survive correction: {joined([*map(_spoken, others)])}."


def _pictures(saved: Saved, tested: str, effects: pd.DataFrame, name: str) -> Iterator[Picture]:
    bands, alpha = saved.summary["Bands"], saved.summary["Alpha"]
    spectra = saved.table("meanspectra", ("tested", "group"))
    means = partial(draw_mean_spectra, spectra[spectra["tested"] == tested])
    caption = "Mean spectra over the whole scalp, ± one standard error, without adjustment."
    yield picture(f"{name}spectra", caption, means, (5, 3.4))
    electrodes = saved.table("electrodes", ("channel",)).set_index("channel").dropna()
    for k, (contrast, own) in enumerate(list(effects.groupby("contrast", sort=False))[:MAX_DRAWN]):
        draw = partial(draw_spectrum_effect, own[own["family"] == SPECTRUM], bands, alpha)
        caption = f"{contrast}, with its interval. Dots survive correction."
        yield picture(f"{name}difference{k + 1}", caption, draw, (5, 3.4))
        channels = own[own["family"] == CHANNELS]
        mapped = electrodes[
            electrodes.index.isin([m.partition(AT)[2] for m in channels["measure"]])
        ]
        if len(mapped) >= MIN_MAPPED:
            draw = partial(draw_scalp_effects, channels, mapped, bands, alpha)
            caption = f"{contrast} at each channel. White dots survive correction."
            drawn = picture(f"{name}scalp{k + 1}", caption, draw, heads_size(len(bands)))
            yield replace(drawn, wide=True)


def chapters(saved: Saved) -> list[Chapter]:
    """Return a chapter for each thing that was tested."""
    table = saved.table("effects", ("tested", "measure", "contrast"))
    alpha, found = saved.summary["Alpha"], []
    for k, (tested, about) in enumerate(saved.summary["Tests"].items(), 1):
        effects = table[table["tested"] == tested]
        pictures = list(_pictures(saved, tested, effects, f"test{k}"))
        listings = [
            listing(
                f"Effects on {family.replace('regions', 'power by scalp area')}",
                own,
                GLOSSARY.headed(*_COLUMNS),
                flags=["survives correction" if q <= alpha else "" for q in own["q"]],
            )
            for family, own in effects.groupby("family", sort=False)
            if family not in (SPECTRUM, CHANNELS)
        ]
        chapter = Chapter(
            f"EEG power by {tested}",
            findings=[*_findings(effects, alpha), *about["Notes"]],
            text="The answer rests on one test of all bands together. The other measures, the "
            "frequencies and the channels show where an effect lies, and are leads without it. "
            f"To survive correction is to have q ≤ {alpha:g} within a family of measures.",
            pictures=pictures,
            listings=listings,
            verdicts=[_verdict(about, effects, alpha)],
            cover=pictures[0],
        )
        found.append(chapter)
    return found
