"""A recording's events: where it is broken, what is marked bad, and which blocks to measure."""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np
from mne_bids import events_file_to_annotation_kwargs

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.io.files import read_text
from bids_sgimme.signals.eeg.recording import (
    PoorRecording,
    Span,
    spans_of,
    split_at,
    without_signal,
)

#: Onset and duration in seconds, and name.
Event = tuple[float, float, str]

#: What EEGLAB, MNE, FieldTrip and BrainVision call a break, alone or as a part of type/value.
_BREAK = re.compile(
    r"(^|/)\s*((edge|bad)[ _]boundary|boundary|discontinuity|new segment|dc correction|edge)"
    r"\s*($|/)",
    re.IGNORECASE,
)
#: MNE's BAD_*, also after the type of a marker, and BrainVision's 'Bad Interval'.
_BAD = re.compile(r"^bad|/bad[_ ]", re.IGNORECASE)
#: The columns of events.tsv in which converters put an event's name.
_NAME_COLUMNS = ("trial_type", "value", "event_type", "type", "stim_type", "marker")


def annotated_events(raw: Any) -> list[Event]:
    """Return the events in a recording's own file."""
    marks = raw.annotations
    return list(zip(marks.onset - raw.first_time, marks.duration, marks.description, strict=True))


def listed_events(path: Path) -> list[Event]:
    """Return the rows of events.tsv, named as mne-bids names them and by each other name column."""
    table = csv.DictReader(read_text(path).splitlines(), delimiter="\t")
    header = list(table.fieldnames or ())
    variants = [name for name in header if re.sub(r"[\W_]", "", name.lower()) == "trialtype"]
    if set(variants) - {"trial_type"} or not {"onset", "duration"} <= set(header):
        raise DataError(
            f"{path} must start with the columns onset, duration and trial_type, spelt "
            "so and separated by tabs, as BIDS asks. Correct its first line.",
            Reason("its events cannot be read"),
        )
    try:
        rows = events_file_to_annotation_kwargs(path)
        # mne-bids drops the value where its type has no other, and rows that have no type.
        others = [
            (float(row["onset"]), float((row["duration"] or "0").replace("n/a", "0")), name)
            for row in table
            for name in map(row.get, _NAME_COLUMNS[1:])
            if name and name != "n/a" and row["onset"] != "n/a"
        ]
    except (KeyError, ValueError, IndexError) as error:
        raise DataError(
            f"{path} cannot be read ({error}). It needs tabs, and onset and duration in seconds.",
            Reason("its events cannot be read"),
        ) from None
    return [*zip(rows["onset"], rows["duration"], rows["description"], strict=True), *others]


def blocks_of(
    events: list[Event], wanted: tuple[str, ...], end: float, window: float
) -> list[tuple[float, float]]:
    """Return when the wanted events last.

    One without a duration lasts until the next event. If it recurs less than a ``window`` after
    that, it is a pulse in a train of markers, and lasts until it recurs.
    """
    onsets = np.array(
        [o for o, _, name in events if not (_BAD.search(name) or _BREAK.search(name))], float
    )
    keys = {name.lower() for name in wanted}
    chosen = [e for e in events if keys & {e[2].lower(), *e[2].lower().split("/")}]
    own = np.array([onset for onset, _, _ in chosen], float)

    def end_of(onset: float) -> float:
        following = onsets[onsets > onset].min(initial=end)
        recurrence = own[own > onset].min(initial=np.inf)
        return float(recurrence if recurrence - following < window else following)

    blocks = [(at, at + duration if duration > 0 else end_of(at)) for at, duration, _ in chosen]
    if not blocks:
        known = ", ".join(sorted({name for _, _, name in events})[:10]) or "none"
        reason = Reason("it has no event {names}", names=Named(" or ".join(wanted)))
        raise PoorRecording(f"{reason}. Its events are: {known}.", reason)
    return blocks


def usable_spans(
    data: Floats, rate: float, events: list[Event], *, breaks: list[int], shortest: int
) -> tuple[list[Span], dict[str, float]]:
    """Return the unbroken stretches, and the seconds lost by cause."""
    flat, marked = without_signal(data, rate), np.zeros(data.shape[1], bool)
    breaks = list(breaks)
    for onset, duration, name in events:
        start = max(round(onset * rate), 0)
        if _BREAK.search(name):  # EEGLAB gives it the duration of what was already cut out.
            breaks.append(start)
        elif _BAD.search(name):
            breaks.append(start)
            marked[start : max(round((onset + duration) * rate), 0)] = True
    lost = {"FlatSeconds": flat.sum() / rate, "MarkedBadSeconds": (marked & ~flat).sum() / rate}
    return split_at(spans_of(~flat & ~marked), breaks, shortest), lost
