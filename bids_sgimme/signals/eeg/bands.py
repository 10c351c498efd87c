"""Band power from a spectrum."""

from collections.abc import Mapping

import numpy as np

from bids_sgimme.compiled import Floats

Bands = Mapping[str, tuple[float, float]]


def band_power(frequencies: Floats, density: Floats, low: float, high: float) -> Floats:
    """Integrate over ``low <= f < high``, so that neighbouring bands share no bin."""
    step = frequencies[1] - frequencies[0]
    inside = (frequencies >= low - 1e-3 * step) & (frequencies < high - 1e-3 * step)
    return density[..., inside].sum(axis=-1) * step


def summary_of(frequencies: Floats, density: Floats, bands: Bands) -> dict[str, float]:
    """Return absolute, log and relative power, and theta:beta, from a whole-scalp spectrum."""
    power = {name: float(band_power(frequencies, density, *band)) for name, band in bands.items()}
    edges = [edge for band in bands.values() for edge in band]
    total = float(band_power(frequencies, density, min(edges), max(edges)))
    measures = power | {f"{name}_log": float(np.log10(value)) for name, value in power.items()}
    measures |= {f"{name}_relative": value / total for name, value in power.items()}
    betas = ["beta"] if "beta" in power else [name for name in power if "beta" in name]
    if "theta" in power and betas:
        measures["theta_beta"] = power["theta"] / sum(power[name] for name in betas)
    return measures
