"""One person's measures, from the tables of their recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.settings.eeg import SCALP_REGIONS
from bids_sgimme.signals.eeg.aperiodic import fit_spectrum
from bids_sgimme.signals.eeg.bands import band_power, ratios_of, span_of

AXES = ["x", "y", "z"]


@dataclass(frozen=True)
class Measured:
    """What was saved of one recording."""

    record: dict[str, Any]
    spectrum: pd.DataFrame
    topography: pd.DataFrame


@dataclass(frozen=True)
class Pooled:
    """One person's runs together. Every window weighs the same, whatever its run."""

    measures: dict[str, float]
    spectrum: pd.DataFrame  #: ``frequency``, ``density``, and its ``aperiodic`` part
    topography: pd.DataFrame


def _topography(runs: Sequence[Measured], bands: list[str]) -> pd.DataFrame:
    table = pd.concat([run.topography.assign(_n=run.record["WelchWindows"]) for run in runs])
    table = table.set_index("channel")
    by_channel = table.groupby("channel", sort=False)
    power = table[bands].mul(table["_n"], axis=0).groupby("channel", sort=False).sum()
    power = power.div(by_channel["_n"].sum(), axis=0)
    return by_channel[["region"]].first().join([power, by_channel[AXES].first()])


def _regional(topography: pd.DataFrame, bands: list[str], pair: list[str]) -> dict[str, float]:
    """Return log power by scalp region, and frontal alpha asymmetry."""
    means = topography.groupby("region")[bands].mean()
    measures = {
        f"{band}_log_{region}": float(np.log10(means[band][region]))
        for region in SCALP_REGIONS
        for band in bands
        if region in means.index and means[band][region] > 0
    }
    if "alpha" in bands and pair and (topography["alpha"][pair] > 0).all():
        left, right = topography["alpha"][pair]
        return {"alpha_asymmetry": float(np.log(right / left))} | measures
    return measures


def pool(runs: Sequence[Measured], fit_range: tuple[float, float]) -> Pooled:
    """Pool a person's runs, and fit the aperiodic background between these frequencies."""
    weights, names = [run.record["WelchWindows"] for run in runs], list(runs[0].record["Bands"])
    spectra = [(run.spectrum["frequency"].to_numpy(), run.spectrum["density"]) for run in runs]
    frequencies = min((own for own, _ in spectra), key=np.max)
    densities = [np.interp(frequencies, *spectrum) for spectrum in spectra]
    density = np.average(densities, axis=0, weights=weights)
    fit = fit_spectrum(frequencies, density, fit_range)
    background = fit.background(frequencies)

    def integrals(by_run: Sequence[Any]) -> list[float]:
        """Integrate over each band, and over their span. A run's bands may be its own."""
        edges = [[*run.record["Bands"].values(), span_of(run.record["Bands"])] for run in runs]
        powers = [
            [band_power(frequencies, values, *band) for band in own]
            for values, own in zip(by_run, edges, strict=True)
        ]
        return np.average(powers, axis=0, weights=weights).tolist()

    (*power, total), (*aperiodic, _) = integrals(densities), integrals([background] * len(runs))
    measures = ratios_of(dict(zip(names, power, strict=True)), total)
    measures |= {"alpha_peak": fit.alpha_peak, "aperiodic_exponent": fit.exponent}
    measures |= {"aperiodic_offset": fit.offset, "aperiodic_r_squared": fit.r_squared}
    for name, below in zip(names, aperiodic, strict=True):
        measures[f"{name}_periodic"] = float(np.log10(measures[name] / below))
    topography = _topography(runs, names)
    measures |= _regional(topography, names, runs[0].record["AsymmetryChannels"])
    spectrum = pd.DataFrame({"frequency": frequencies, "density": density, "aperiodic": background})
    return Pooled(measures, spectrum, topography.reset_index())
