"""Read a recording with MNE, and apply its BIDS sidecars.

mne-bids's ``read_raw_bids`` is not used whole: it also parses participants.tsv and scans.tsv,
strictly, and takes neither the names nor the epochs of derivatives.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mne
import numpy as np

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, MissingInputError, SgimmeError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.eeg import Source
from bids_sgimme.io.files import read_json, require_file
from bids_sgimme.io.names import suffix_of
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.channels import (
    is_eye_channel,
    is_other_signal,
    locate,
    plain_name,
    recorded_reference,
)
from bids_sgimme.signals.eeg.events import (
    Event,
    annotated_events,
    blocks_of,
    listed_events,
    usable_spans,
)
from bids_sgimme.signals.eeg.recording import PoorRecording, Recording, Span
from bids_sgimme.signals.eeg.units import ranges_by_second, to_microvolts
from bids_sgimme.tables.phenotypes import read_records

#: Channels times samples: two hours of 128 channels at 1000 Hz, or 8 GB in memory.
MAX_VALUES = 10**9
#: A channel is bad if it is flat in more than this share of its seconds, as in PREP.
DROPOUT = 0.01


@dataclass(frozen=True)
class _Channels:
    """What the file and channels.tsv say of the channels."""

    scalp: list[str]  #: EEG by type and by name
    eyes: list[str]
    marked_bad: list[str]
    units: dict[str, str]  #: as in channels.tsv


def _open(path: Path) -> Any:
    """Return MNE's continuous or epoched data."""
    if suffix_of(path) == "epo" and path.suffix != ".set":
        return mne.read_epochs(path)
    if path.suffix.lower() == ".vhdr":
        # A header that was renamed for BIDS often still names the files of the recording session.
        beside = {"data_fname": path.with_suffix(".eeg"), "marker_fname": path.with_suffix(".vmrk")}
        found = {key: file.name for key, file in beside.items() if file.exists()}
        return mne.io.read_raw_brainvision(path, overrides=found)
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
                f"{path} is cut short: it has {seconds:g} s of {promised:g}. Copy it again.",
                Reason("the recording is cut short"),
            )


def _channels(source: Source, eeg: Any) -> _Channels:
    kinds = dict(zip(eeg.ch_names, eeg.get_channel_types(), strict=True))
    marked, units = list(eeg.info["bads"]), {}
    if source.channels:
        table = read_records(source.channels, ("name",)).rename(columns=str.lower)
        by_plain = {plain_name(name): name for name in eeg.ch_names}
        listed = {n: n if n in kinds else by_plain.get(plain_name(n)) for n in table.index}
        unlisted = [name for name in kinds if name not in listed.values()]
        if None in listed.values() and any(kinds[name] == "eeg" for name in unlisted):
            raise DataError(
                f"{source.channels} does not list {unlisted[0]}, and lists channels that "
                f"{source.scan.path.name} lacks. Make their names agree.",
                Reason("its channels are not those of channels.tsv"),
            )
        for name, row in table.iterrows():
            if own := listed[name]:
                kind = row.get("type")
                kinds[own] = kind.lower() if isinstance(kind, str) else kinds[own]
                if str(row.get("status")).lower() == "bad":
                    marked.append(own)
                units[own] = str(row.get("units"))
    names = [name for name, kind in kinds.items() if kind == "eeg" and not is_other_signal(name)]
    if not names:
        raise DataError(
            f"{source.scan.path} has no EEG channels. Check the types in channels.tsv.",
            Reason("it has no EEG channels"),
        )
    eyes = [n for n, kind in kinds.items() if kind.endswith("eog") or is_eye_channel(n)]
    return _Channels(names, [name for name in eyes if name not in marked], marked, units)


def _continuation(last: Floats, epoch: Floats, overlap: int) -> Floats | None:
    """Return an epoch on the baseline of the one that it overlaps.

    Return None if they disagree on the samples that they share, as after detrending.
    """
    difference = epoch[:, :overlap] - last[:, -overlap:]
    if difference.std(axis=1).mean() > 1e-3 * epoch.std(axis=1).mean():
        return None
    return np.asarray(epoch - difference.mean(axis=1, keepdims=True))


def _from_epochs(
    epochs: Any, names: list[str], window: int
) -> tuple[Floats, list[int], list[Event]]:
    """Lay epochs end to end; return the values, the breaks, and an event for each epoch.

    Epochs that overlap are joined, and those that were not neighbours are parted by a gap.
    """
    data, rate = epochs.get_data(names), epochs.info["sfreq"]
    length = data.shape[2] // window * window
    if not length or not len(data):
        raise PoorRecording(
            Reason(
                "no usable window",
                "it has no epoch as long as --eeg-window. Shorten that, or choose continuous "
                "files with a --bids-filter-file whose suffix for eeg is raw.",
            )
        )
    # Events count samples at the rate before any decimation. EEGLAB does not keep their times.
    timed = isinstance(epochs, mne.epochs.EpochsFIF)
    starts = epochs.events[:, 0] * rate / (np.ravel(epochs._raw_sfreq)[0] if timed else rate)
    pieces: list[Floats] = []
    breaks, events, end, at, last = [], [], starts.min(), 0, data[0]
    conditions = {code: name for name, code in epochs.event_id.items()}
    for k in np.argsort(starts):
        epoch, overlap = data[k, :, :length], round(end - starts[k]) if timed else 0
        if overlap > 1:
            if (joined := _continuation(last, epoch, overlap)) is None:
                continue
            epoch = joined
        else:
            if pieces and (overlap < -1 or not timed):
                gap = window + -at % window  # so that the epoch starts where a window does
                pieces.append(np.full((len(names), gap), np.nan))
                at += gap
            breaks.append(at)
            overlap = 0
        pieces.append(epoch[:, overlap:])
        events.append(((at - overlap) / rate, length / rate, conditions[epochs.events[k, 2]]))
        end, at, last = starts[k] + length, at + length - overlap, epoch
    return np.hstack(pieces), breaks, events


def _with_dead_channels(recording: Recording, ranges: dict[str, Floats], stated: str) -> Recording:
    """Mark the channels without a signal, except the reference."""
    bad = {
        name: "drops out" if (seconds > 0).any() else "flat"
        for name, seconds in ranges.items()
        if (seconds > 0).mean() < 1 - DROPOUT or np.isnan(seconds).any()
    }
    references = [n for n in recorded_reference(recording.names, stated) if bad.get(n) == "flat"]
    bad = {name: why for name, why in bad.items() if name not in references[:1]} | recording.bad
    return replace(recording, bad=bad, reference=next(iter(references), None))


def _stored_positions(eeg: Any) -> dict[str, Floats]:
    points = {channel["ch_name"]: channel["loc"][:3] for channel in eeg.info["chs"]}
    return {name: point for name, point in points.items() if 0.02 < np.linalg.norm(point) < 0.25}


def _samples(
    source: Source, eeg: Any, names: list[str], *, window: int, epoch: object
) -> tuple[Floats, list[int], list[Event]]:
    """Return the values as MNE reads them, the samples at which epochs start, and the events."""
    path, rate = source.scan.path, eeg.info["sfreq"]
    if isinstance(eeg, mne.BaseEpochs):
        return _from_epochs(eeg, names, window)
    _refuse_truncated(path, eeg.n_times / rate)
    if len(names) * int(eeg.n_times) > MAX_VALUES:
        raise DataError(
            f"{path} has over {MAX_VALUES:,} values. Crop or downsample it.",
            Reason("the recording is too large"),
        )
    if not all(projector["active"] for projector in eeg.info["projs"]):
        eeg.apply_proj()  # MNE-BIDS-Pipeline saves its SSP and average reference unapplied
    step = round(epoch * rate) if isinstance(epoch, int | float) else 0
    return (
        eeg.get_data(names),
        list(range(0, eeg.n_times, step or eeg.n_times)),
        annotated_events(eeg),
    )


def _ranges(data: Floats, spans: list[Span], rate: float) -> list[Floats]:
    """Return each channel's range in each second; 0 where that is only rounding error."""
    ranges = [
        ranges_by_second(np.concatenate([channel[start:stop] for start, stop in spans]), rate)
        for channel in data
    ]
    floor = 1e-9 * np.nanmedian(ranges)
    return [np.where(seconds <= floor, 0, seconds) for seconds in ranges]


def _read(source: Source, settings: Eeg) -> Recording:
    path, eeg = source.scan.path, _open(source.scan.path)
    sidecar = {k: v for file in source.sidecars for k, v in read_json(file).items()}
    channels = _channels(source, eeg)
    placed, origin = locate(channels.scalp, source, _stored_positions(eeg), settings.eeg_montage)
    names, rate = list(placed) or channels.scalp, float(eeg.info["sfreq"])
    window = round(settings.eeg_window * rate)
    epoch = sidecar.get("EpochLength") if sidecar.get("RecordingType") == "epoched" else None
    values, breaks, own = _samples(source, eeg, names + channels.eyes, window=window, epoch=epoch)
    data, seconds = values[: len(names)], values.shape[1] / rate
    continuous = not isinstance(eeg, mne.BaseEpochs)
    listed = listed_events(source.events) if continuous and source.events else []
    spans, lost = usable_spans(data, rate, own + listed, breaks=breaks, shortest=window)
    if not spans:
        raise PoorRecording(
            Reason(
                "no usable window",
                "its {seconds:g} s hold no unbroken signal as long as a window of {window:g} s.",
                seconds=seconds,
                window=settings.eeg_window,
            )
        )
    ranges = dict(zip(names, _ranges(data, spans, rate), strict=True))
    usual = {n: float(np.median(r[r > 0])) if (r > 0).any() else np.nan for n, r in ranges.items()}
    factors, units = to_microvolts(eeg, path, usual, channels.units)
    np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    data *= factors[:, None]
    line = sidecar.get("PowerLineFrequency", eeg.info["line_freq"])
    notes = {"Seconds": seconds, "Epoched": not continuous, "Positions": origin, "UnitsFrom": units}
    notes |= {"OtherChannels": [name for name in eeg.ch_names if name not in names]}
    notes |= {"Projectors": [projector["desc"] for projector in eeg.info["projs"]]}
    wanted = settings.eeg_events
    recording = Recording(
        data=data,
        rate=rate,
        names=names,
        spans=spans,
        positions=np.array(list(placed.values())) if placed else None,
        bad={name: "marked bad" for name in names if name in channels.marked_bad},
        eog=values[len(names) :] if channels.eyes else None,
        low_pass=min(float(eeg.info["lowpass"]), rate / 2),
        line_frequency=float(line) if str(line).replace(".", "", 1).isdecimal() else None,
        blocks=blocks_of(listed or own, wanted, seconds, settings.eeg_window) if wanted else None,
        events=listed or own,
        notes=notes | lost,
    )
    return _with_dead_channels(recording, ranges, str(sidecar.get("EEGReference", "")))


def read_recording(source: Source, settings: Eeg) -> Recording:
    """Return the scalp channels in µV, with what the sidecars say of them."""
    path = require_file(source.scan.path)
    for data in (path.with_suffix(".eeg"), path.with_suffix(".fdt")):
        if data.is_symlink() or data.exists():
            require_file(data)
    try:
        return _read(source, settings)
    except (SgimmeError, MemoryError):
        raise
    except FileNotFoundError as error:
        named = ", named by its line DataFile=" if path.suffix.lower() == ".vhdr" else ""
        raise MissingInputError(
            f"{path} needs a file that is missing{named}: {error.filename or error}. Copy it "
            "beside the recording.",
            Reason("a file of the recording is missing"),
        ) from None
    except Exception as error:  # MNE's readers raise anything for a damaged file.
        raise DataError(
            f"{path} cannot be read as EEG ({error!r}). Copy or export it again.",
            Reason("the recording cannot be read"),
        ) from error
