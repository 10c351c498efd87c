"""Draw a recording while its channels and components are at hand."""

from functools import partial

import numpy as np

from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.aperiodic import fit_range
from bids_sgimme.signals.eeg.channels import MIN_CHANNELS
from bids_sgimme.signals.eeg.extraction import Extracted
from bids_sgimme.signals.eeg.glossary import REMOVAL_RULES
from bids_sgimme.signals.eeg.plots import plot_band_series, plot_spectrum
from bids_sgimme.signals.eeg.scalp import draw_heads, heads_size
from bids_sgimme.signals.figures import Drawing, Panel

#: Components in a row.
ACROSS = 9


def _drawings(found: Extracted, settings: Eeg) -> dict[str, Drawing]:
    """Return each figure that the recording allows, by name."""
    recording, parts, bands = found.cleaned.recording, found.cleaned.components, found.bands
    hertz = found.spectrum["frequency"]
    fitted = hertz.between(*fit_range(settings, recording.low_pass))
    background = np.where(fitted, found.fit.background(hertz.to_numpy()), np.nan)
    spectrum = found.spectrum.assign(aperiodic=background)
    windows = partial(plot_band_series, found.series[list(bands)], settings.eeg_window)
    power_spectrum = partial(plot_spectrum, spectrum, bands)
    figures = {
        "spectrum": Drawing([Panel(power_spectrum, (0.14, 0.13, 0.83, 0.83))], 5.6, 3.7),
        "windows": Drawing([Panel(windows, (0.16, 0.13, 0.8, 0.8))], 5.6, 3.7),
    }
    if recording.positions is None or len(recording.names) < MIN_CHANNELS:
        return figures
    positions = found.topography[["x", "y", "z"]].to_numpy()
    crossed = np.isin(recording.names, list(recording.bad))
    power = found.topography[list(bands)]
    titles = [f"{band.replace('_', ' ')}\n0 to {power[band].max():.3g} µV²" for band in bands]
    maps = (power / power.max()).to_numpy().T
    heads = partial(draw_heads, maps, positions, titles=titles, marked=crossed, signed=False)
    figures["topography"] = Drawing([Panel(heads)], *heads_size(len(maps)))
    if parts:
        rows = parts.table.to_dict("records")
        titles = [
            f"{c['component']}: {c['kind']} {c['probability']:.2f}\n"
            + (
                f"removed: {REMOVAL_RULES[c['reason']].label}"
                if c["status"] == "removed"
                else "kept"
            )
            for c in rows
        ]
        maps = parts.patterns / np.abs(parts.patterns).max(axis=1, keepdims=True)
        removed = (parts.table["status"] == "removed").to_numpy()
        heads = partial(draw_heads, maps, positions, titles=titles, ringed=removed, across=ACROSS)
        figures["components"] = Drawing([Panel(heads)], *heads_size(len(maps), ACROSS))
    return figures


def drawings(found: Extracted, settings: Eeg) -> dict[str, str]:
    """Return each figure of a recording as SVG, by name."""
    return {name: drawing.svg() for name, drawing in _drawings(found, settings).items()}
