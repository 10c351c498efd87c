"""Find the EEG recordings of a BIDS dataset, raw or cleaned, and their sidecars."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bids_sgimme.core.errors import NoMatchError, UsageError
from bids_sgimme.io.bids import Filters, filtered, flag_filters, listed, query_filters
from bids_sgimme.io.files import read_json
from bids_sgimme.io.names import SOURCE_ENTITIES, Finder, Scan, entities_of, suffix_of
from bids_sgimme.settings.signals import Selection

_RECORDING = re.compile(r"sub-.*_(eeg|raw|epo)\.(edf|bdf|vhdr|set|fif|fif\.gz)", re.IGNORECASE)
_CLEANED = re.compile("clean|preproc|denois", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """One recording, and the files that describe it."""

    scan: Scan
    root: Path
    sidecars: tuple[Path, ...] = ()  #: the most specific last
    channels: Path | None = None
    events: Path | None = None
    electrodes: Path | None = None
    coordinates: Path | None = None

    @property
    def folder(self) -> str:
        """Where its outputs go, relative to the output folder."""
        return self.scan.folder.with_name("eeg").as_posix()

    def files(self) -> list[Path]:
        """Return every file that is read for it."""
        path = self.scan.path
        others = (self.channels, self.events, self.electrodes, self.coordinates)
        data = [path.with_suffix(suffix) for suffix in (".eeg", ".vmrk", ".fdt")]
        return [p for p in (path, *data, *self.sidecars, *others) if p and p.exists()]


def is_cleaned(scan: Scan) -> bool:
    """Say whether a name marks a recording as cleaned, as MNE-BIDS-Pipeline's proc-clean does."""
    return any(_CLEANED.search(scan.entities.get(key, "")) for key in ("proc", "desc"))


def recordings_in(root: Path, person: str = "sub-*") -> Iterator[Scan]:
    """Yield a person's recordings, or everyone's. Of a split file, only the first part counts."""
    for level in ("", "ses-*/"):
        for path in root.glob(f"{person}/{level}eeg/sub-*"):
            entities = entities_of(path)
            if _RECORDING.fullmatch(path.name) and entities.pop("split", "1").lstrip("0") == "1":
                yield Scan(path, entities)


def _filters(selection: Selection, tasks: tuple[str, ...]) -> Filters:
    path = selection.bids_filter_file
    query = read_json(path).get("eeg", {}) if path else {}
    if not isinstance(query, dict):
        raise UsageError(f'{path}: write the filter as {{"eeg": {{"task": "rest"}}}}.')
    flags = flag_filters(ses=selection.session_label, task=selection.task_id)
    return flags | query_filters(query) | flag_filters(task=tasks)


def _preferred(scans: list[Scan]) -> list[Scan]:
    """Take a pipeline's last step: cleaned files over others, and cleaned epochs over the rest.

    MNE-BIDS-Pipeline applies the average reference and rejects artefacts only in its epochs.
    """
    cleaned = [scan for scan in scans if is_cleaned(scan)]
    if not cleaned:
        return [scan for scan in scans if suffix_of(scan.path) != "epo"] or scans

    def task_of(scan: Scan) -> tuple[str | None, ...]:  # epochs join the runs of a task
        return tuple(scan.entities.get(key) for key in SOURCE_ENTITIES if key != "run")

    epoched = {task_of(scan) for scan in cleaned if suffix_of(scan.path) == "epo"}
    return [s for s in cleaned if suffix_of(s.path) == "epo" or task_of(s) not in epoched]


def _one_version(scans: list[Scan], root: Path) -> list[Scan]:
    scans = _preferred(scans)
    keys = {key for scan in scans for key in scan.entities} - set(SOURCE_ENTITIES)
    copies = defaultdict(list)
    for scan in scans:
        copies[scan.source].append(scan.path)
    for key in sorted(keys):
        if len({scan.entities.get(key) for scan in scans}) > 1:
            raise UsageError(
                f"The EEG files in {root} differ in '{key}': {listed(scans, key)}. Choose one "
                f'with a --bids-filter-file that holds {{"eeg": {{"{key}": "..."}}}}.'
            )
    for same in copies.values():
        if len(same) > 1:
            raise UsageError(f"{same[0]} and {same[1]} are the same recording. Remove one.")
    return scans


def _described(scan: Scan, root: Path, finder: Finder) -> Source:
    def nearest(ending: str, like: Scan = scan) -> Path | None:
        return next(reversed(finder.inherited(like, root, ending)), None)

    # Positions are often named by a space, which the recording's own name does not have.
    spaces = [
        entities_of(path).get("space")
        for path in finder.files(scan.path.parent, r"electrodes\.tsv")
    ]
    placed = Scan(scan.path, scan.entities | {"space": next(filter(None, spaces), "")})
    return Source(
        scan,
        root,
        tuple(finder.inherited(scan, root, r"eeg\.json")),
        nearest(r"channels\.tsv"),
        nearest(r"events\.tsv"),
        nearest(r"electrodes\.tsv", placed),
        nearest(r"coordsystem\.json", placed),
    )


def source_of(path: Path, root: Path) -> Source:
    """Return one recording with the files that describe it."""
    entities = {key: value for key, value in entities_of(path).items() if key != "split"}
    return _described(Scan(path, entities), root, Finder())


def find_recordings(root: Path, selection: Selection, tasks: tuple[str, ...]) -> list[Source]:
    """Return the one version of each recording that the selection picks, sorted by name."""
    asked = selection.participants
    scans = [scan for person in asked or ["sub-*"] for scan in recordings_in(root, person)]
    if not scans:
        raise NoMatchError(
            f"{root} has no sub-*/eeg/*_eeg.edf, .bdf, .vhdr, .set or .fif for "
            f"{', '.join(asked) or 'anyone'}. Check the folder and --participant-label."
        )
    scans = filtered(sorted(scans, key=lambda scan: scan.path), _filters(selection, tasks), root)
    finder = Finder()
    return [_described(scan, root, finder) for scan in _one_version(scans, root)]
