"""Find the scans of a derivatives folder."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids import BIDSLayout, BIDSLayoutIndexer
from bids.layout.models import Config

from bids_sgimme.errors import NoMatchError, UsageError
from bids_sgimme.io.files import read_json, require_folder
from bids_sgimme.settings.signals import Selection

#: Entities that tell one acquisition from another. The rest tell how it was processed.
SOURCE_ENTITIES = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run")

Filters = dict[str, list[str | None]]


@dataclass(frozen=True)
class Scan:
    """One run: a preprocessed image, or a table of its regions' time series."""

    path: Path
    entities: dict[str, str]

    @property
    def participant(self) -> str:
        """The id, with its prefix."""
        return f"sub-{self.entities['sub']}"

    @property
    def is_image(self) -> bool:
        """Whether regions still have to be extracted."""
        return self.path.suffix != ".tsv"

    @property
    def source(self) -> str:
        """The part of the name that the acquisition gave, as it was written."""
        return "_".join(f"{k}-{self.entities[k]}" for k in SOURCE_ENTITIES if k in self.entities)

    @property
    def sidecar(self) -> Path:
        """Where its JSON would be."""
        return self.path.with_name(self.path.name.split(".")[0] + ".json")


def entities_of(path: Path) -> dict[str, str]:
    """Parse a name as written. pybids would drop unknown entities and the padding of runs."""
    parts = path.name.split(".")[0].split("_")
    return dict(part.split("-", 1) for part in parts if "-" in part)


def dataset_root(folder: Path) -> Path:
    """Return the folder that holds the people. Before 21.0, fMRIPrep wrote one level down."""
    if not any(require_folder(folder).glob("sub-*")) and (folder / "fmriprep").is_dir():
        return folder / "fmriprep"
    return folder


def participants_in(root: Path, labels: Iterable[str]) -> list[str]:
    """Return the ids of the people asked for, or of everyone."""
    asked = sorted({f"sub-{label.removeprefix('sub-')}" for label in labels})
    if absent := [name for name in asked if not (root / name).is_dir()]:
        raise NoMatchError(f"{root} has no {', '.join(absent)}. Check --participant-label.")
    people = asked or sorted(path.name for path in root.glob("sub-*") if path.is_dir())
    if not people:
        raise NoMatchError(
            f"{root} has no sub-* folders. Give the output folder of fMRIPrep, or of a pipeline "
            "that writes time series."
        )
    return people


@functools.cache
def _short_names() -> dict[str, str]:
    """Map pybids' long entity names, which filter files use, to those in file names."""
    names = {}
    for config in ("bids", "derivatives"):
        for name, entity in Config.load(config).entities.items():
            if match := re.search(r"([a-z]+)-", re.sub(r"\[.*?\]", "", entity.pattern)):
                names[name] = match[1]
    return names


def _read_filters(selection: Selection) -> Filters:
    filters: Filters = {}
    if path := selection.bids_filter_file:
        content = read_json(path)
        queries = [content[key] for key in ("bold", "timeseries") if key in content]
        if not queries or not all(isinstance(query, dict) for query in queries):
            raise UsageError(
                f'{path} has no filter for "bold". Write it as {{"bold": {{"task": "rest"}}}}.'
            )
        for name, wanted in (item for query in queries for item in query.items()):
            if name not in ("datatype", "suffix", "extension"):
                values = wanted if isinstance(wanted, list) else [wanted]
                filters[_short_names().get(name, name)] = [
                    v if v is None else str(v) for v in values
                ]
    for key, labels in (("ses", selection.session_label), ("task", selection.task_id)):
        if labels:
            filters[key] = [label.removeprefix(f"{key}-") for label in labels]
    return filters


def _matches(scan: Scan, key: str, wanted: list[str | None]) -> bool:
    value = scan.entities.get(key)
    if value is None:
        return None in wanted
    if key in ("run", "res") and value.isdigit():
        return any(w == "*" or (w and w.isdigit() and int(w) == int(value)) for w in wanted)
    return "*" in wanted or value in wanted


def _index(root: Path, people: list[str]) -> list[Scan]:
    """List these people's preprocessed images or, where there are none, their time series."""
    chosen = "|".join(map(re.escape, people))
    ignore = [re.compile(rf"^/(?!({chosen})(/|$))"), re.compile(r"/(\.|(anat|figures|log)(/|$))")]
    indexer = BIDSLayoutIndexer(validate=False, index_metadata=False, ignore=ignore)
    layout = BIDSLayout(root, validate=False, config=["bids", "derivatives"], indexer=indexer)

    def found(**query: Any) -> list[Scan]:
        paths = sorted(map(Path, layout.get(return_type="filename", datatype="func", **query)))
        scans = [Scan(path, entities_of(path)) for path in paths]
        return [scan for scan in scans if "sub" in scan.entities and "echo" not in scan.entities]

    images = found(suffix="bold", desc="preproc", extension=[".nii", ".nii.gz"])
    tables = found(suffix="timeseries", extension=".tsv")
    return images or [scan for scan in tables if {"atlas", "seg"} & scan.entities.keys()]


def _listed(scans: list[Scan], key: str) -> str:
    return ", ".join(sorted({scan.entities.get(key, "(none)") for scan in scans}))


def _refuse_variants(scans: list[Scan], root: Path) -> None:
    """Differently processed copies of a scan are never runs, and people are not to be mixed."""
    keys = {key for scan in scans for key in scan.entities} - {*SOURCE_ENTITIES, "cohort"}
    copies = defaultdict(list)
    for scan in scans:
        copies[
            tuple(scan.entities.get(k) for k in SOURCE_ENTITIES if k not in ("rec", "ce"))
        ].append(scan)
    for among, candidates in (
        (scans, keys),
        *((same, ("rec", "ce", "cohort")) for same in copies.values()),
    ):
        for key in sorted(candidates):
            values = sorted({scan.entities.get(key, "") for scan in among})
            if len(values) > 1:
                raise UsageError(
                    f"The files in {root} differ in '{key}': {_listed(among, key)}. Choose one "
                    f'with a --bids-filter-file that holds {{"bold": {{"{key}": "{values[-1]}"}}}}.'
                )
    for same in copies.values():
        if len(same) > 1:
            raise UsageError(f"{same[0].path} and {same[1].path} are the same run. Remove one.")


def find_scans(root: Path, people: list[str], selection: Selection) -> list[Scan]:
    """Return the one version of each run that the selection picks, sorted by name."""
    filters = _read_filters(selection)
    scans = _index(root, people)
    if not scans:
        raise NoMatchError(
            f"{root} has no *_desc-preproc_bold.nii.gz and no *_atlas-*_timeseries.tsv for "
            f"{people[0] if len(people) == 1 else 'anyone'}. Give a derivatives folder, not raw "
            "data. fMRIPrep writes no such images with --level minimal; rerun it with --level full."
        )
    if any(scan.is_image or "space" in scan.entities for scan in scans):
        filters.setdefault("space", [selection.space])
    for key, wanted in filters.items():
        kept = [scan for scan in scans if _matches(scan, key, wanted)]
        if not kept:
            raise NoMatchError(
                f"No file in {root} has {key} = {' or '.join(map(str, wanted))}. There are: "
                f"{_listed(scans, key)}. Change the filter file, or the flag that sets it."
            )
        scans = kept
    _refuse_variants(scans, root)
    return scans


def confounds_of(scan: Scan, root: Path) -> Path | None:
    """Find a scan's confounds in an fMRIPrep folder."""
    session = f"ses-{scan.entities['ses']}" if "ses" in scan.entities else ""
    folder = root / scan.participant / session / "func"

    def acquisition(entities: dict[str, str]) -> list[str]:
        values = {key: entities.get(key, "") for key in SOURCE_ENTITIES}
        return list((values | {"run": values["run"].lstrip("0")}).values())

    for suffix in ("timeseries", "regressors"):
        for path in sorted(folder.glob(f"sub-*_desc-confounds_{suffix}.tsv")):
            if acquisition(entities_of(path)) == acquisition(scan.entities):
                return path
    return None
