"""What the report says of the comparison of EEG measures."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from bids_sgimme.comparison.eeg.families import AT, CHANNELS, PRIMARY, SPECTRUM
from bids_sgimme.comparison.eeg.plots import (
    draw_mean_spectra,
    draw_scalp_effects,
    draw_spectrum_effect,
)
from bids_sgimme.comparison.findings import relation
from bids_sgimme.comparison.methods import adjusted_for
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Picture, Verdict, listing, picture, strength_of
from bids_sgimme.report.wording import joined, p_equals
from bids_sgimme.signals.eeg.scalp import MIN_MAPPED, heads_size

#: More contrasts than this are in the tables alone.
MOST_DRAWN = 6
_HEADINGS = {"measure": "Measure", "contrast": "Contrast", "n_people": "People"}
_HEADINGS |= {"effect": "Effect", "ci_low": "From", "ci_high": "To", "d": "d"}
_HEADINGS |= {"p": "p", "q": "q", "p_fwe": "p, family-wise"}


def methods(tests: dict[str, dict[str, Any]], permutations: int) -> str:
    """Describe the tests."""
    asked = [f"{tested} ({adjusted_for(about['AdjustedFor'])})" for tested, about in tests.items()]
    paired = any(about["Paired"] for about in tests.values())
    return (
        f"EEG measures{', as differences within people,' * paired} were tested for an effect of "
        f"{joined(asked)} by least squares with heteroscedasticity-consistent standard errors. "
        "The primary test was one of log power in all bands together, over the whole scalp, with "
        f"{permutations:,} permutations. Band power, the other whole-scalp measures, power by "
        "scalp area, log density at each frequency, and power at each channel were five families, "
        "each corrected for its false discovery rate and, by permutation of the largest |t|, for "
        "its family-wise error rate."
    )


def _spoken(measure: str) -> str:
    return measure.removesuffix("_log").replace("_", " ")


def _verdict(about: dict[str, Any], bands: pd.DataFrame, alpha: float) -> Verdict:
    column, by = about["Column"], about["By"]
    if column and by:
        question = f"Does the change in EEG power between {by}s depend on {column}?"
    elif by:
        question = f"Does EEG power change between {by}s?"
    else:
        question = f"Does EEG power {relation(about)} {column}?"
    evidence = f"{p_equals(about['OmnibusP'])}; {about['People']} people, "
    evidence += adjusted_for(about["AdjustedFor"])
    if about["OmnibusP"] > alpha:
        if d := about["DetectableD"]:
            evidence += f"; an effect of d = {d:.2f} in one band would have shown 4 times in 5"
        return Verdict(question, "No evidence that it does.", "none", evidence)
    found = bands[bands["p_fwe"] <= alpha].sort_values("p")
    names = joined(list(dict.fromkeys(map(_spoken, found["measure"]))))
    answer = f"Yes, in {names}." if len(found) else "Yes, though in no single band."
    return Verdict(question, answer, strength_of(about["OmnibusP"], alpha), evidence)


def _findings(effects: pd.DataFrame, alpha: float) -> Iterator[str]:
    found = effects[effects["q"] <= alpha].sort_values("p")
    for row in found[found["family"] == PRIMARY].head(MOST_DRAWN).itertuples():
        yield (
            f"{_spoken(row.measure).capitalize()} power, {row.contrast}: {row.effect:+.2g} log10 "
            f"({row.ci_low:.2g} to {row.ci_high:.2g}), or {10**row.effect - 1:+.0%}; d = "
            f"{row.d:.2f}, {p_equals(row.p_fwe)} after family-wise correction."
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
    for k, (contrast, own) in enumerate(list(effects.groupby("contrast", sort=False))[:MOST_DRAWN]):
        draw = partial(draw_spectrum_effect, own[own["family"] == SPECTRUM], bands, alpha)
        caption = f"{contrast}, with its interval. Dots survive family-wise correction."
        yield picture(f"{name}difference{k + 1}", caption, draw, (5, 3.4))
        channels = own[own["family"] == CHANNELS]
        mapped = electrodes[
            electrodes.index.isin([m.partition(AT)[2] for m in channels["measure"]])
        ]
        if len(mapped) >= MIN_MAPPED:
            draw = partial(draw_scalp_effects, channels, mapped, bands, alpha)
            caption = f"{contrast} at each channel. White dots survive family-wise correction."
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
                _HEADINGS,
                flags=["survives correction" * (q <= alpha) for q in own["q"]],
            )
            for family, own in effects.groupby("family", sort=False)
            if family not in (SPECTRUM, CHANNELS)
        ]
        chapter = Chapter(
            f"EEG power by {tested}",
            findings=[*_findings(effects, alpha), *about["Notes"]],
            text="The answer rests on one test of all bands together. The other measures, the "
            "frequencies and the channels show where an effect lies, and are leads without it.",
            pictures=pictures,
            listings=listings,
            verdicts=[_verdict(about, effects[effects["family"] == PRIMARY], alpha)],
            cover=pictures[0],
        )
        found.append(chapter)
    return found
