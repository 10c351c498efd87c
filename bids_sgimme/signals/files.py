"""A list of files of time series as studies, for pipelines that embed ours."""

import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from bids_sgimme.core.errors import UsageError
from bids_sgimme.io.files import copy_file
from bids_sgimme.io.names import Finder, Scan, entities_of
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import DatasetJob, StudyJob
from bids_sgimme.signals.fmri.extracted import is_extracted, load_run
from bids_sgimme.signals.fmri.plan import FMRI, study_of
from bids_sgimme.tables.phenotypes import read_phenotypes
from bids_sgimme.tables.plan import STEM_ENDING, table_studies
from bids_sgimme.tables.roles import named_phenotypes


def _by_study(paths: list[Path], settings: Settings) -> dict[str, list[Path]]:
    """Divide series by the session and task that are not pooled, named as in a file's name."""
    selection, studies = settings.selection, defaultdict(list)
    pooled = {"ses": selection.pool_sessions, "task": selection.pool_tasks}
    for path in paths:
        entities = entities_of(path)
        name = "".join(f"{k}-{entities[k]}_" for k in pooled if k in entities and not pooled[k])
        studies[name].append(path)
    return studies if len(studies) > 1 else {"": paths}


def _events(path: Path, dataset: DatasetJob, finder: Finder) -> Path | None:
    """Return the events that the settings name, or else those of this run in the dataset."""
    scan = Scan(path, entities_of(path))
    found = (finder.inherited(scan, folder, r"events\.tsv") for folder in dataset.folders())
    return dataset.settings.tables.events or next((own[-1] for own in found if own), None)


def _extracted(label: str, paths: list[Path], dataset: DatasetJob) -> StudyJob:
    """Read series that we extracted, with what their sidecars say of timing and denoising."""
    settings, finder = dataset.settings, Finder()
    loaded = [
        load_run(path, f"sub-{entities_of(path)['sub']}", path.name, _events(path, dataset, finder))
        for path in paths
    ]
    study = study_of(loaded, [], settings)
    if people := settings.people.participants_file:
        named = named_phenotypes(settings)
        study = study.with_phenotypes(read_phenotypes(people, study.everyone, named=named)[0])
    return StudyJob(
        study=study if people else study.with_phenotypes(study.people[[]]),
        settings=settings,
        out=dataset.out,
        stem=f"group/{label}{STEM_ENDING}",
        person_stems={name: f"individual/{name}" for name in study.sample.ids},
        title="timeseries",
        signal=FMRI.name,
    )


def _plain(paths: list[Path], settings: Settings, out: Path) -> list[StudyJob]:
    """Read any other tables as ``sgimme fit`` would read a folder of them."""
    name, count = Counter(path.name for path in paths).most_common(1)[0]
    if count > 1:
        raise UsageError(f"{count} files are called {name}. Put each person's id in the name.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "timeseries")
        for path in paths:
            copy_file(path, folder / path.name)
        studies = table_studies(DatasetJob(root=folder, out=out, settings=settings))
        return [gather() for gather in studies.values()]


def studies_of_files(paths: list[Path], dataset: DatasetJob) -> list[StudyJob]:
    """Apply the rules of inclusion to these tables, whose names give the ids."""
    if not all(map(is_extracted, paths)):
        return _plain(sorted(paths), dataset.settings, dataset.out)
    studies = _by_study(sorted(paths), dataset.settings)
    return [_extracted(label, own, dataset) for label, own in sorted(studies.items())]
