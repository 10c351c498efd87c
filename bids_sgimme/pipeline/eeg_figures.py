"""Draw a recording while its channels and components are at hand."""

from bids_sgimme.report import eeg_plots
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.channels import sphere_of
from bids_sgimme.signals.eeg.cleaning import MIN_CHANNELS
from bids_sgimme.signals.eeg.extraction import Extracted

#: More components than this would not fit a page; the table lists them all.
MOST_SHOWN = 8


def draw(found: Extracted, settings: Eeg) -> dict[str, str]:
    """Return the SVG of each figure that the recording allows."""
    recording, parts, bands = found.cleaned.recording, found.cleaned.components, settings.bands
    figures = {
        "spectrum": eeg_plots.spectrum(found.spectrum, bands),
        "windows": eeg_plots.windows(found.power.series[list(bands)], settings.eeg_window),
    }
    if recording.positions is None or len(recording.names) < MIN_CHANNELS:
        return figures
    points = eeg_plots.from_above(recording.positions - sphere_of(recording.positions)[0])
    maps = {band: found.topography[band].to_numpy() for band in bands}
    crossed = [name in recording.bad for name in recording.names]
    figures["topography"] = eeg_plots.scalp_maps(points, maps, crossed, "µV²")
    if parts and parts.removed:
        maps = {
            "{}: {}, {:.2f}".format(k + 1, *parts.label(k)): parts.patterns[k]
            for k in parts.removed[:MOST_SHOWN]
        }
        figures["components"] = eeg_plots.scalp_maps(points, maps, crossed, None)
    return figures
