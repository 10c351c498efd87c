"""Read a recording with MNE, and apply its BIDS sidecars.

mne-bids's ``read_raw_bids`` is not used whole: it also parses participants.tsv and scans.tsv,
strictly, and takes neither the names nor the epochs of derivatives.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne_bids import events_file_to_annotation_kwargs

from bids_sgimme.compiled import Floats
from bids_sgimme.errors import DataError, MissingInputError, SgimmeError
from bids_sgimme.io.eeg import Source
from bids_sgimme.io.files import read_json, read_text, require_file
from bids_sgimme.io.names import suffix_of
from bids_sgimme.io.tables.grid import name_key
from bids_sgimme.io.tables.phenotypes import read_records
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.channels import is_other_signal, locate, plain_name, recorded_reference
from bids_sgimme.signals.eeg.recording import (
    PoorRecording,
    Recording,
    Span,
    spans_of,
    split_at,
    without_signal,
)

#: Channels times samples: two hours of 128 channels at 1000 Hz, or 8 GB in memory.
MAX_VALUES = 10**9
#: A typical channel's range within a second, in µV, outside which its units must be wrong.
PLAUSIBLE = (0.05, 1e5)
#: A channel is bad if it is flat in more than this share of its seconds, as in PREP.
DROPOUT = 0.01
_JOIN = re.compile(r"(edge |bad )?boundary|new segment|edge$", re.IGNORECASE)

#: Onset and duration in seconds, and name.
Event = tuple[float, float, str]


def _open(path: Path) -> Any:
    """Return MNE's continuous or epoched data."""
    if suffix_of(path) == "epo" and path.suffix != ".set":
        return mne.read_epochs(path)
    try:
        return mne.io.read_raw(path)
    except TypeError:  # which is how MNE says that an EEGLAB file holds epochs
        if path.suffix.lower() != ".set":
            raise
        return mne.read_epochs_eeglab(path)


def _refuse_truncated(path: Path, seconds: float) -> None:
    """MNE reads what is left of a cut EDF or BDF file, with only a warning."""
    if path.suffix.lower() in (".edf", ".bdf"):
        with path.open("rb") as file:
            header = file.read(252).replace(b"\0", b" ")
        promised = float(header[236:244]) * float(header[244:252])
        if seconds < promised - 0.01:
            raise DataError(
                f"{path} is cut short: it has {seconds:g} s of {promised:g}. Copy it again."
            )


def _scalp_channels(source: Source, eeg: Any) -> tuple[list[str], list[str]]:
    """Return the channels that are EEG by type and by name, and those marked bad."""
    kinds = dict(zip(eeg.ch_names, eeg.get_channel_types(), strict=True))
    marked = list(eeg.info["bads"])
    if source.channels:
        table = read_records(source.channels, ("name",)).rename(columns=str.lower)
        by_plain = {plain_name(name): name for name in eeg.ch_names}
        listed = {n: n if n in kinds else by_plain.get(plain_name(n)) for n in table.index}
        unlisted = [name for name in kinds if name not in listed.values()]
        if None in listed.values() and any(kinds[name] == "eeg" for name in unlisted):
            raise DataError(
                f"{source.channels} does not list {unlisted[0]}, and lists channels that "
                f"{source.scan.path.name} lacks. Make their names agree."
            )
        for name, row in table.iterrows():
            if own := listed[name]:
                kind = row.get("type")
                kinds[own] = kind.lower() if isinstance(kind, str) else kinds[own]
                marked += [own] * (str(row.get("status")).lower() == "bad")
    names = [name for name, kind in kinds.items() if kind == "eeg" and not is_other_signal(name)]
    if not names:
        raise DataError(f"{source.scan.path} has no EEG channels. Check the types in channels.tsv.")
    return names, marked


def _events(source: Source, raw: Any) -> tuple[list[Event], list[Event]]:
    """Return the file's own annotations, and the rows of events.tsv."""
    marks = raw.annotations
    own = list(zip(marks.onset - raw.first_time, marks.duration, marks.description, strict=True))
    if source.events is None:
        return own, []
    header = read_text(source.events).partition("\n")[0].split("\t")
    misspelt = [n for n in header if name_key(n) == "trialtype" and n != "trial_type"]
    if misspelt or not {"onset", "duration"} <= set(header):
        raise DataError(
            f"{source.events} must start with the columns onset, duration and trial_type, spelt "
            "so and separated by tabs, as BIDS asks. Correct its first line."
        )
    try:
        rows = events_file_to_annotation_kwargs(source.events)
    except (KeyError, ValueError, IndexError) as error:
        raise DataError(
            f"{source.events} cannot be read ({error}). It needs tabs, and onset and duration in "
            "seconds."
        ) from None
    return own, list(zip(rows["onset"], rows["duration"], rows["description"], strict=True))


def _blocks(events: list[Event], wanted: tuple[str, ...], end: float) -> list[tuple[float, float]]:
    """Return when the wanted events last. One without a duration lasts until the next event."""
    onsets = np.array(sorted(o for o, _, name in events if not name.lower().startswith("bad")))
    keys = {name.lower() for name in wanted}
    blocks = [
        (onset, onset + duration if duration > 0 else min(onsets[onsets > onset], default=end))
        for onset, duration, name in events
        if keys & {name.lower(), *name.lower().split("/")}
    ]
    if not blocks:
        known = ", ".join(sorted({name for _, _, name in events})[:10]) or "none"
        raise PoorRecording(f"it has no event {' or '.join(wanted)}. Its events are: {known}.")
    return blocks


def _from_epochs(epochs: Any, names: list[str], window: int) -> tuple[Floats, list[Span]]:
    """Lay epochs on the grid of windows; only those that were neighbours stay so."""
    data, rate = epochs.get_data(names, units="uV"), epochs.info["sfreq"]
    length = data.shape[2] // window * window
    if not length or not len(data):
        raise PoorRecording("it has no epoch as long as --eeg-window.")
    # Events count samples at the rate before any decimation. EEGLAB does not keep their times.
    timed = isinstance(epochs, mne.epochs.EpochsFIF)
    starts = epochs.events[:, 0] * rate / (np.ravel(epochs._raw_sfreq)[0] if timed else rate)
    pieces: list[Floats] = []
    spans, end, at = [], starts.min(), 0
    for k in np.argsort(starts):
        if starts[k] < end - 1.5 and timed:
            continue  # It overlaps the one before.
        if pieces and (starts[k] > end + 1.5 or not timed):
            pieces.append(np.full((len(names), window), np.nan))
            at += window
        pieces.append(data[k, :, :length])
        spans.append((at, at + length))
        end, at = starts[k] + length, at + length
    return np.hstack(pieces), spans


def _usable(
    data: Floats, rate: float, events: list[Event], joins: list[int], window: int
) -> tuple[list[Span], dict[str, float]]:
    """Return the unbroken stretches, and the seconds lost by cause."""
    flat, marked = without_signal(data, rate), np.zeros(data.shape[1], bool)
    joins = list(joins)
    for onset, duration, name in events:
        start = max(round(onset * rate), 0)
        if _JOIN.match(name):  # EEGLAB gives it the duration of what was already cut out.
            joins.append(start)
        elif name.lower().startswith("bad"):
            joins.append(start)
            marked[start : max(round((onset + duration) * rate), 0)] = True
    lost = {"FlatSeconds": flat.sum() / rate, "MarkedBadSeconds": (marked & ~flat).sum() / rate}
    return split_at(spans_of(~flat & ~marked), joins, window), lost


def _with_dead_channels(recording: Recording, source: Source, stated: str) -> Recording:
    """Mark the channels without a signal, except the reference; check the units of the rest."""
    step, spread, bad = max(round(recording.rate), 2), [], {}
    for name, channel in zip(recording.names, recording.data, strict=True):
        values = np.concatenate([channel[start:stop] for start, stop in recording.spans])
        seconds = np.array_split(values, max(len(values) // step, 1))
        ranges = np.array([np.ptp(second) for second in seconds])
        live = ranges > 1e-9
        if live.any():
            spread.append(np.median(ranges[live]))
        if live.mean() < 1 - DROPOUT or np.isnan(ranges).any():
            bad[name] = "drops out" if live.any() else "flat"
    references = [n for n in recorded_reference(recording.names, stated) if bad.get(n) == "flat"]
    typical = float(np.median(spread or [0]))
    if not PLAUSIBLE[0] < typical < PLAUSIBLE[1]:
        raise DataError(
            f"{source.scan.path}: a typical channel varies by {typical:.2g} µV, which no EEG "
            "does. Correct the units in the file's header."
        )
    np.nan_to_num(recording.data, copy=False, posinf=0, neginf=0)
    bad = {name: why for name, why in bad.items() if name not in references[:1]} | recording.bad
    return replace(recording, bad=bad, reference=next(iter(references), None))


def _stored_positions(eeg: Any) -> dict[str, Floats]:
    points = {channel["ch_name"]: channel["loc"][:3] for channel in eeg.info["chs"]}
    return {name: point for name, point in points.items() if 0.02 < np.linalg.norm(point) < 0.25}


def _read(source: Source, settings: Eeg) -> Recording:
    path, eeg = source.scan.path, _open(source.scan.path)
    sidecar = {k: v for file in source.sidecars for k, v in read_json(file).items()}
    names, marked = _scalp_channels(source, eeg)
    placed, origin = locate(names, source, _stored_positions(eeg), settings.eeg_montage)
    names, rate = list(placed) or names, float(eeg.info["sfreq"])
    window = round(settings.eeg_window * rate)
    own: list[Event] = []
    listed: list[Event] = []
    if isinstance(eeg, mne.BaseEpochs):
        data, spans = _from_epochs(eeg, names, window)
        joins = [start for start, _ in spans]
    else:
        _refuse_truncated(path, eeg.n_times / rate)
        if len(names) * int(eeg.n_times) > MAX_VALUES:
            raise DataError(f"{path} has over {MAX_VALUES:,} values. Crop or downsample it.")
        data, (own, listed) = eeg.get_data(names), _events(source, eeg)
        data *= 1e6
        epoch = sidecar.get("EpochLength") if sidecar.get("RecordingType") == "epoched" else None
        step = round(epoch * rate) if isinstance(epoch, int | float) else 0
        joins = list(range(0, data.shape[1], step or data.shape[1]))
    seconds = data.shape[1] / rate
    spans, lost = _usable(data, rate, own + listed, joins, window)
    if not spans:
        raise PoorRecording(
            f"its {seconds:g} s hold no unbroken signal as long as a window of "
            f"{settings.eeg_window:g} s."
        )
    line = sidecar.get("PowerLineFrequency", eeg.info["line_freq"])
    others = [name for name in eeg.ch_names if name not in names]
    recording = Recording(
        *(data, rate, names, spans),
        np.array(list(placed.values())) if placed else None,
        {name: "marked bad" for name in names if name in marked},
        line_frequency=float(line) if str(line).replace(".", "", 1).isdecimal() else None,
        blocks=_blocks(listed or own, settings.eeg_events, seconds)
        if settings.eeg_events
        else None,
        notes={"Seconds": seconds, "Positions": origin, "OtherChannels": others} | lost,
    )
    return _with_dead_channels(recording, source, str(sidecar.get("EEGReference", "")))


def read_recording(source: Source, settings: Eeg) -> Recording:
    """Return the scalp channels in µV, with what the sidecars say of them."""
    path = require_file(source.scan.path)
    for data in (path.with_suffix(".eeg"), path.with_suffix(".fdt")):
        if data.is_symlink() or data.exists():
            require_file(data)
    try:
        return _read(source, settings)
    except (SgimmeError, PoorRecording, MemoryError):
        raise
    except FileNotFoundError as error:
        raise MissingInputError(f"{path} needs a file that is missing: {error}") from None
    except Exception as error:  # MNE's readers raise anything for a damaged file.
        raise DataError(
            f"{path} cannot be read as EEG ({error!r}). Copy or export it again."
        ) from error
