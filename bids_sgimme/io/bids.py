"""Find the scans of a derivatives folder, and choose one version of each run."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bids_sgimme.core.errors import NoMatchError, UsageError
from bids_sgimme.io.files import read_json
from bids_sgimme.io.names import SOURCE_ENTITIES, Scan, same_label
from bids_sgimme.settings.signals import Selection

Filters = dict[str, list[str | None]]

#: What else a filter file may be about.
_OTHER_QUERIES = {"eeg", "t1w", "t2w", "flair", "fmap", "sbref", "roi"}
#: Entities in which copies of one run may differ, and so may people.
_PERSONAL = ("rec", "ce", "echo", "part", "cohort", "res")


def participants_in(root: Path, asked: list[str]) -> list[str]:
    """Return the ids of the people asked for, or of everyone."""
    if absent := [name for name in asked if not (root / name).is_dir()]:
        raise NoMatchError(f"{root} has no {', '.join(absent)}. Check --participant-label.")
    people = asked or sorted(path.name for path in root.glob("sub-*") if path.is_dir())
    if not people:
        raise NoMatchError(
            f"{root} has no sub-* folders. Give the folder that holds them: the output of a "
            "pipeline, or raw EEG."
        )
    return people


@functools.cache
def _short_names() -> dict[str, str]:
    """Map pybids' long entity names, which filter files use, to those in file names."""
    from bids.layout.models import Config  # pybids is slow to import

    names = {"resolution": "res", "density": "den", "processing": "proc", "description": "desc"}
    for config in ("bids", "derivatives"):
        for name, entity in Config.load(config).entities.items():
            if match := re.search(r"([a-z]+)-", re.sub(r"\[.*?\]", "", entity.pattern)):
                names[name] = match[1]
    return names


def query_filters(query: dict[str, Any], ignored: Sequence[str] = ()) -> Filters:
    """Return the filters of one query in a filter file, without the ``ignored`` keys."""
    filters: Filters = {}
    for name, wanted in query.items():
        if name not in ("datatype", "extension", *ignored):
            values = wanted if isinstance(wanted, list) else [wanted]
            filters[_short_names().get(name, name)] = [v if v is None else str(v) for v in values]
    return filters


def flag_filters(**flags: Sequence[str]) -> Filters:
    """Return the filters of the flags that were given, by entity."""
    return {
        key: [label.removeprefix(f"{key}-") for label in labels]
        for key, labels in flags.items()
        if labels
    }


def read_filters(selection: Selection) -> Filters:
    """Return the values that each entity may have; None stands for absent, * for any."""
    filters: Filters = {}
    if path := selection.bids_filter_file:
        content = read_json(path)
        queries = [content[key] for key in ("bold", "timeseries") if key in content]
        understood = queries or content.keys() <= _OTHER_QUERIES
        if not understood or not all(isinstance(query, dict) for query in queries):
            raise UsageError(
                f'{path} has no filter for "bold". Write it as {{"bold": {{"task": "rest"}}}}.'
            )
        query = {name: wanted for own in queries for name, wanted in own.items()}
        filters = query_filters(query, ignored=["suffix"])  # "bold" also stands for time series
    spaces = [selection.space] if selection.space else []
    return filters | flag_filters(ses=selection.session_label, task=selection.task_id, space=spaces)


def functional_files(root: Path, people: list[str]) -> list[Path]:
    """List the files in these people's ``func`` folders."""
    from bids import BIDSLayout, BIDSLayoutIndexer

    chosen = "|".join(map(re.escape, people))
    ignore = [re.compile(rf"^/(?!({chosen})(/|$))"), re.compile(r"/(\.|(anat|figures|log)(/|$))")]
    indexer = BIDSLayoutIndexer(validate=False, index_metadata=False, ignore=ignore)
    layout = BIDSLayout(root, validate=False, config=["bids", "derivatives"], indexer=indexer)
    # Not by datatype, which pybids would take from any folder above the dataset.
    paths = sorted(map(Path, layout.get(return_type="filename")))
    return [
        path
        for path in paths
        if path.name.startswith("sub-") and "func" in path.relative_to(layout.root).parts
    ]


def listed(scans: list[Scan], key: str) -> str:
    """List the values of an entity, for a message."""
    return ", ".join(sorted({scan.label(key) or "(none)" for scan in scans}))


def _matches(scan: Scan, key: str, wanted: list[str | None]) -> bool:
    value = scan.label(key)
    return (value is not None and "*" in wanted) or any(same_label(key, value, w) for w in wanted)


def filtered(scans: list[Scan], filters: Filters, root: Path) -> list[Scan]:
    """Return the scans that pass every filter."""
    for key, wanted in filters.items():
        kept = [scan for scan in scans if _matches(scan, key, wanted)]
        if not kept:
            raise NoMatchError(
                f"No file in {root} has {key} = {' or '.join(map(str, wanted))}. There are: "
                f"{listed(scans, key)}. Change the filter file, or the flag that sets it."
            )
        scans = kept
    return scans


def _grouped(scans: list[Scan], ignored: Iterable[str]) -> list[list[Scan]]:
    keys = [key for key in SOURCE_ENTITIES if key not in ignored]
    groups = defaultdict(list)
    for scan in scans:
        groups[tuple(scan.entities.get(key) for key in keys)].append(scan)
    return list(groups.values())


def _without_repeats(scans: list[Scan]) -> list[Scan]:
    """Skip single echoes that were combined, and the concatenation of runs that are there."""
    skipped = set()
    for same in _grouped(scans, ()):
        if any("echo" not in scan.entities for scan in same):
            skipped |= {scan.path for scan in same if "echo" in scan.entities}
    for same in _grouped([scan for scan in scans if not scan.is_image], ("run", "dir")):
        parts = [{"run", "dir"} & scan.entities.keys() for scan in same]
        skipped |= {s.path for s, own in zip(same, parts, strict=True) if own < max(parts, key=len)}
    return [scan for scan in scans if scan.path not in skipped]


def _refuse_variants(scans: list[Scan], keys: Iterable[str], root: Path) -> None:
    for key in sorted(keys):
        values = sorted({scan.entities.get(key, "") for scan in scans})
        if len(values) > 1:
            flag = {"space": "--space, or ", "atlas": "--atlas, or ", "seg": "--atlas, or "}
            raise UsageError(
                f"The files in {root} differ in '{key}': {listed(scans, key)}. Choose one with "
                f"{flag.get(key, '')}a --bids-filter-file that holds "
                f'{{"bold": {{"{key}": "{values[-1]}"}}}}.'
            )


def one_version(scans: list[Scan], root: Path) -> list[Scan]:
    """Differently processed copies of a scan are never runs, and people are not to be mixed."""
    scans = _without_repeats(scans)
    keys = {key for scan in scans for key in scan.entities} - {*SOURCE_ENTITIES, *_PERSONAL}
    if scans[0].is_image:
        keys.discard("desc")  # images from before fMRIPrep 1.2 have none
    _refuse_variants(scans, keys, root)
    for same in _grouped(scans, _PERSONAL):
        _refuse_variants(same, _PERSONAL, root)
        if len(same) > 1:
            raise UsageError(f"{same[0].path} and {same[1].path} are the same run. Remove one.")
    return scans
