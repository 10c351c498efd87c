"""Band power from a spectrum."""

from collections.abc import Mapping, Sequence

import numpy as np

from bids_sgimme.core.compiled import Floats

#: Each band's lower and upper edge in Hz.
Bands = Mapping[str, Sequence[float]]
#: The alpha peak for which bands are given, in Hz.
USUAL_PEAK = 10.0


def own_bands(bands: Bands, peak: float, step: float) -> dict[str, tuple[float, float]]:
    """Scale every edge by an alpha peak over 10 Hz. Without a peak, take whole bins of ``step``."""
    edges = np.array(list(bands.values()), float)
    edges = edges * peak / USUAL_PEAK if np.isfinite(peak) else np.ceil(edges / step - 1e-3) * step
    return {name: (low, high) for name, (low, high) in zip(bands, edges.tolist(), strict=True)}


def band_power(frequencies: Floats, density: Floats, low: float, high: float) -> Floats:
    """Integrate over ``low <= f < high``, so that neighbouring bands share no bin.

    A bin counts for the step from its frequency to the next, and in part if an edge cuts that.
    """
    step = frequencies[1] - frequencies[0]
    widths = np.minimum(frequencies + step, high) - np.maximum(frequencies, low)
    return density @ np.maximum(widths, 0)


def span_of(bands: Bands) -> tuple[float, float]:
    """Return the lowest and the highest edge."""
    return min(low for low, _ in bands.values()), max(high for _, high in bands.values())


def ratios_of(power: dict[str, float], total: float) -> dict[str, float]:
    """Add to absolute power its logarithm, its share of ``total``, and theta:beta."""
    measures = power | {f"{name}_log": float(np.log10(value)) for name, value in power.items()}
    measures |= {f"{name}_relative": value / total for name, value in power.items()}
    betas = ["beta"] if "beta" in power else [name for name in power if "beta" in name]
    if "theta" in power and betas:
        measures["theta_beta"] = power["theta"] / sum(power[name] for name in betas)
    return measures
