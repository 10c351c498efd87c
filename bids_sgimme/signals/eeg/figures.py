"""Draw a recording while its channels and components are at hand."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bids_sgimme.report.canvas import as_svg
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.aperiodic import fit_range
from bids_sgimme.signals.eeg.channels import MIN_CHANNELS
from bids_sgimme.signals.eeg.extraction import Extracted
from bids_sgimme.signals.eeg.glossary import REMOVAL_RULES
from bids_sgimme.signals.eeg.plots import plot_band_series, plot_spectrum
from bids_sgimme.signals.eeg.scalp import draw_heads, heads_size

#: Components in a row.
ACROSS = 9


def _svg(
    plot: Callable[[Axes], object],
    size: tuple[float, float],
    box: tuple[float, float, float, float] = (0, 0, 1, 1),
) -> str:
    """Draw in a fixed box, since cropping to the content would lay everything out twice."""
    return as_svg(lambda figure: plot(figure.add_axes(box)), size, crop=False)


def drawings(found: Extracted, settings: Eeg) -> dict[str, str]:
    """Return the SVG of each figure that the recording allows, by name."""
    recording, parts, bands = found.cleaned.recording, found.cleaned.components, found.bands
    hertz = found.spectrum["frequency"]
    fitted = hertz.between(*fit_range(settings, recording.low_pass))
    background = np.where(fitted, found.fit.background(hertz.to_numpy()), np.nan)
    spectrum = found.spectrum.assign(aperiodic=background)
    windows = partial(plot_band_series, found.series[list(bands)], settings.eeg_window)
    power_spectrum = partial(plot_spectrum, spectrum, bands)
    figures = {
        "spectrum": _svg(power_spectrum, (5.6, 3.7), (0.14, 0.13, 0.83, 0.83)),
        "windows": _svg(windows, (5.6, 3.7), (0.16, 0.13, 0.8, 0.8)),
    }
    if recording.positions is None or len(recording.names) < MIN_CHANNELS:
        return figures
    positions = found.topography[["x", "y", "z"]].to_numpy()
    crossed = np.isin(recording.names, list(recording.bad))
    power = found.topography[list(bands)]
    titles = [f"{band.replace('_', ' ')}\n0 to {power[band].max():.3g} µV²" for band in bands]
    maps = (power / power.max()).to_numpy().T
    heads = partial(draw_heads, maps, positions, titles=titles, marked=crossed, signed=False)
    figures["topography"] = _svg(heads, heads_size(len(maps)))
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
        figures["components"] = _svg(heads, heads_size(len(maps), ACROSS))
    return figures
