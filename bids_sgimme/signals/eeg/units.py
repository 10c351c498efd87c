"""Bring a recording to microvolts, whatever its header says of them."""

from pathlib import Path
from typing import Any

import numpy as np

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason

#: A typical channel's range within a second, in µV, outside which its units must be wrong.
PLAUSIBLE = (0.5, 1e4)
_MICRO = ("uv", "µv", "μv", "microv", "microvolt", "microvolts")
_MICROVOLTS = dict.fromkeys(_MICRO, 1.0) | {"nv": 1e-3, "mv": 1e3, "v": 1e6}


def ranges_by_second(values: Floats, rate: float) -> Floats:
    """Return the range of one channel in each whole second, or in all of a shorter stretch."""
    step = min(max(round(rate), 2), len(values))
    return np.ptp(values[: len(values) // step * step].reshape(-1, step), axis=1)


def _readings(eeg: Any, path: Path, names: list[str], listed: dict[str, str]) -> dict[str, Floats]:
    """Return each channel's factor from MNE's values to µV, by each source of units."""
    if path.suffix.lower() not in (".edf", ".bdf"):
        return {"its header": np.full(len(names), 1e6)}
    # MNE takes an EDF unit that is blank, or spelt other than uV, µV or mV, for volts.
    applied = dict(zip(eeg.ch_names, eeg._raw_extras[0]["units"], strict=True))
    readings = {}
    for origin, units in (("its header", eeg._orig_units), ("channels.tsv", listed)):
        factors = [_MICROVOLTS.get(str(units.get(name)).lower(), np.nan) for name in names]
        readings[origin] = np.array(factors) / [applied[name] for name in names]
    header, sidecar = readings.values()
    if np.isnan(header).all():
        return {"channels.tsv": np.where(np.isnan(sidecar), 1e6, sidecar)}
    header = np.where(np.isnan(header), np.where(np.isnan(sidecar), 1e6, sidecar), header)
    return {"its header": header, "channels.tsv": np.where(np.isnan(sidecar), header, sidecar)}


def to_microvolts(
    eeg: Any, path: Path, ranges: dict[str, float], listed: dict[str, str]
) -> tuple[Floats, str]:
    """Return the factor that takes each channel to µV, and where its units come from.

    ``ranges`` has each channel's usual range within a second as MNE read it, NaN if it is flat,
    and ``listed`` the units in channels.tsv. Those count where the header's are missing, or would
    give amplitudes that no EEG has.
    """
    sizes, found = np.array(list(ranges.values())), []
    for origin, factors in _readings(eeg, path, list(ranges), listed).items():
        found.append(float(np.nanmedian(sizes * factors)))
        if PLAUSIBLE[0] < found[-1] < PLAUSIBLE[1]:
            return factors, origin
    raise DataError(
        f"{path}: a typical channel varies by {found[0]:.2g} µV within a second, which no EEG "
        "does. Correct the units in the file's header or, for EDF and BDF, in channels.tsv.",
        Reason("its units cannot be right"),
    )
