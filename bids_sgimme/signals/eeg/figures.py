"""Draw a recording while its channels and components are at hand."""

from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes

from bids_sgimme.compiled import Floats
from bids_sgimme.report.canvas import panels_svg
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.channels import sphere_of
from bids_sgimme.signals.eeg.cleaning import MIN_CHANNELS
from bids_sgimme.signals.eeg.extraction import Extracted
from bids_sgimme.signals.eeg.plots import plot_band_series, plot_scalp_map, plot_spectrum

#: More components than this would not fit a page; the table lists them all.
MOST_SHOWN = 8


def _heads(
    maps: dict[str, Floats], positions: Floats, crossed: list[bool], unit: str | None
) -> str:
    def heads(axes: Sequence[Axes]) -> None:
        for ax in axes:
            ax.set_axis_off()
        for ax, (title, values) in zip(axes, maps.items(), strict=False):
            plot_scalp_map(values, positions, ax, crossed, unit)
            ax.set_title(title.replace("_", " "), fontsize=9)

    panels = max(len(maps), 5)  # so that a lone head is not blown up to the page's width
    return panels_svg(heads, (1.9 * panels, 2.2 if unit else 1.6), panels)


def draw(found: Extracted, settings: Eeg) -> dict[str, str]:
    """Return the SVG of each figure that the recording allows."""
    recording, parts, bands = found.cleaned.recording, found.cleaned.components, settings.bands
    windows = partial(plot_band_series, found.power.series[list(bands)], settings.eeg_window)
    figures = {
        "spectrum": panels_svg(partial(plot_spectrum, found.spectrum, bands), (5, 3.2)),
        "windows": panels_svg(windows, (5, 3.2)),
    }
    if recording.positions is None or len(recording.names) < MIN_CHANNELS:
        return figures
    positions = recording.positions - sphere_of(recording.positions)[0]
    maps = {band: found.topography[band].to_numpy() for band in bands}
    crossed = [name in recording.bad for name in recording.names]
    figures["topography"] = _heads(maps, positions, crossed, "µV²")
    if parts and parts.removed:
        maps = {
            "{}: {}, {:.2f}".format(k + 1, *parts.label(k)): parts.patterns[k]
            for k in parts.removed[:MOST_SHOWN]
        }
        figures["components"] = _heads(maps, positions, crossed, None)
    return figures
