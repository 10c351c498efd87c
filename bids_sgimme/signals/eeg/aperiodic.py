"""The aperiodic background of a spectrum, by FOOOF, and the alpha peak above it."""

import warnings
from dataclasses import dataclass

import numpy as np

from bids_sgimme.core.compiled import Floats
from bids_sgimme.settings.eeg import Eeg

#: Where an alpha peak may lie, in Hz. Children and the very old have theirs near the lower end.
ALPHA_RANGE = (6.5, 13.5)
#: FOOOF's settings: widths in Hz, and heights in log10 units above the background.
PEAK_WIDTHS, MAX_PEAKS, MIN_PEAK_HEIGHT = (1.0, 8.0), 6, 0.1
#: With fewer bins the background cannot be told from the peaks.
MIN_BINS = 12
#: How far, in Hz, a peak's flanks may move its centre from that of its upper half.
MAX_PEAK_SHIFT = 0.1
#: The share of a low-pass edge up to which a filter is taken to leave power alone.
PASSBAND = 0.8


@dataclass(frozen=True)
class SpectralFit:
    """log10 density = offset − exponent × log10 frequency, plus peaks. NaN if there is no fit."""

    offset: float = np.nan
    exponent: float = np.nan
    r_squared: float = np.nan
    alpha_peak: float = np.nan  #: in Hz; NaN if the spectrum has none

    def background(self, frequencies: Floats) -> Floats:
        """Return the aperiodic density at these frequencies, and 0 at 0 Hz."""
        above = np.where(frequencies > 0, frequencies, 1.0)
        return np.where(frequencies > 0, 10**self.offset * above**-self.exponent, 0.0)


def _alpha_peak(frequencies: Floats, excess: Floats) -> float:
    """Return the centre of gravity of the highest peak in ``ALPHA_RANGE``.

    FOOOF often models one peak by two Gaussians, neither of them at its centre.
    """
    from scipy.interpolate import CubicSpline
    from scipy.signal import find_peaks

    fine = np.arange(frequencies[0], frequencies[-1], 0.01)
    curve = CubicSpline(frequencies, excess)(fine)
    tops = find_peaks(curve, height=0)[0]
    tops = tops[(fine[tops] >= ALPHA_RANGE[0]) & (fine[tops] <= ALPHA_RANGE[1])]
    if not len(tops):
        return np.nan
    top = tops[np.argmax(curve[tops])]

    def centre_above(share: float) -> float:
        low = np.flatnonzero(curve < share * curve[top])
        inside = slice(low[low < top].max(initial=-1) + 1, low[low > top].min(initial=len(fine)))
        return float(np.average(fine[inside], weights=curve[inside] - share * curve[top]))

    # More of the peak gives a steadier centre, but a neighbouring peak could drag that away.
    narrow = centre_above(0.5)
    return float(np.clip(centre_above(0.25), narrow - MAX_PEAK_SHIFT, narrow + MAX_PEAK_SHIFT))


def fit_range(settings: Eeg, low_pass: float) -> tuple[float, float]:
    """Return the frequencies to fit. They end below a filter, whose slope is not the brain's."""
    low, high = settings.aperiodic_range
    return low, min(high, PASSBAND * low_pass)


def fit_spectrum(frequencies: Floats, density: Floats, span: tuple[float, float]) -> SpectralFit:
    """Fit the background and the peaks between two frequencies (Donoghue et al., 2020)."""
    inside = (frequencies >= span[0]) & (frequencies <= span[1])
    if inside.sum() < MIN_BINS or not (density[inside] > 0).all():
        return SpectralFit()
    # On import FOOOF turns all warnings on, to announce a successor that has no stable release.
    with warnings.catch_warnings(record=True):
        from fooof import FOOOF

        warnings.simplefilter("ignore")
        model = FOOOF(PEAK_WIDTHS, MAX_PEAKS, MIN_PEAK_HEIGHT, verbose=False)
        model.fit(frequencies[inside], density[inside])
    if not model.has_model:
        return SpectralFit()
    offset, exponent = map(float, model.aperiodic_params_)
    centres, peak = model.peak_params_[:, 0], np.nan
    if ((centres >= ALPHA_RANGE[0]) & (centres <= ALPHA_RANGE[1])).any():
        excess = density - SpectralFit(offset, exponent).background(frequencies)
        peak = _alpha_peak(frequencies[inside], excess[inside])
    return SpectralFit(offset, exponent, float(model.r_squared_), peak)
