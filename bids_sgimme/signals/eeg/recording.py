"""A recording as arrays, and the stretches of it that hold a signal."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.errors import SgimmeError

#: First sample, and the one after the last.
Span = tuple[int, int]

#: No live EEG keeps the same value on nearly every channel for this long.
FLAT_SECONDS, FLAT_SHARE = 0.1, 0.9


class PoorRecording(SgimmeError):
    """A recording that is readable, but not good enough to use."""


@dataclass(frozen=True)
class Recording:
    """The scalp channels. Only samples within ``spans`` mean anything."""

    data: Floats  #: (channel, sample), in µV
    rate: float
    names: list[str]
    spans: list[Span]  #: unbroken stretches; no filter or window reaches across their ends
    positions: Floats | None = None  #: (channel, 3) in metres, x right, y front, z up
    bad: dict[str, str] = field(default_factory=dict)  #: channel → why
    reference: str | None = None  #: a channel that is flat because it was the reference
    eog: Floats | None = None  #: (channel, sample) of the electrodes at the eyes, in any unit
    low_pass: float = np.inf  #: the edge of the lowest filter that it is known to have passed
    line_frequency: float | None = None
    blocks: list[tuple[float, float]] | None = None  #: seconds to measure; None for all
    events: list[tuple[float, float, str]] = field(default_factory=list)
    #: What was set aside in reading, for the record.
    notes: dict[str, Any] = field(default_factory=dict)

    def joined(self) -> Floats:
        """Return the spans end to end."""
        return np.hstack([self.data[:, start:stop] for start, stop in self.spans])


def spans_of(mask: Flags) -> list[Span]:
    """Return the stretches in which ``mask`` holds."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def without_signal(data: Floats, rate: float) -> Flags:
    """Mark padding and dropouts: samples that are missing, or flat across the channels."""
    still, missing = np.zeros(data.shape[1] - 1, int), np.zeros(data.shape[1], bool)
    live = 0
    for channel in data:  # one at a time, since a recording may fill much of the memory
        known = np.isfinite(channel)
        if known.mean() > 0.5 and np.ptp(channel[known]) > 0:
            live += 1
            missing |= ~known
            still += channel[1:] == channel[:-1]
    for start, stop in spans_of(still >= FLAT_SHARE * live):
        if stop - start >= FLAT_SECONDS * rate:
            missing[start : stop + 1] = True
    return missing


def split_at(spans: list[Span], breaks: list[int], shortest: int) -> list[Span]:
    """Cut spans at these samples, and keep the pieces that are long enough."""
    cuts = np.unique(breaks).astype(int)
    pieces = []
    for start, stop in spans:
        inner = cuts[np.searchsorted(cuts, start, "right") : np.searchsorted(cuts, stop)].tolist()
        pieces += list(zip([start, *inner], [*inner, stop], strict=True))
    return [(start, stop) for start, stop in pieces if stop - start >= shortest]
