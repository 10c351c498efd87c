"""A list of files of time series as a study, for pipelines that embed ours."""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from bids_sgimme.core.errors import UsageError
from bids_sgimme.io.files import copy_file
from bids_sgimme.io.names import entities_of
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import DatasetJob, StudyJob
from bids_sgimme.signals.fmri.extracted import is_extracted, load_run
from bids_sgimme.signals.fmri.plan import FMRI, study_of
from bids_sgimme.tables.phenotypes import read_phenotypes
from bids_sgimme.tables.plan import STEM_ENDING, table_studies


def _extracted(paths: list[Path], settings: Settings, out: Path) -> StudyJob:
    """Read series that we extracted, with what their sidecars say of timing and denoising."""
    selection = settings.selection
    for key, pooled in (("ses", selection.pool_sessions), ("task", selection.pool_tasks)):
        if not pooled and len(labels := {entities_of(p).get(key, "") for p in paths}) > 1:
            raise UsageError(
                f"The time series differ in '{key}': {', '.join(sorted(labels))}. Give those of "
                "one, or set pool_sessions or pool_tasks."
            )
    loaded = [load_run(path, f"sub-{entities_of(path)['sub']}", path.name) for path in paths]
    study = study_of(loaded, [], settings)
    ids, people = study.sample.ids, settings.people.participants_file
    return StudyJob(
        study=replace(
            study, phenotypes=read_phenotypes(people, ids) if people else study.people[[]]
        ),
        settings=settings,
        out=out,
        stem=f"group/{STEM_ENDING}",
        person_stems={name: f"individual/{name}" for name in ids},
        title="timeseries",
        signal=FMRI.name,
    )


def _plain(paths: list[Path], settings: Settings, out: Path) -> StudyJob:
    """Read any other tables as ``sgimme fit`` would read a folder of them."""
    name, count = Counter(path.name for path in paths).most_common(1)[0]
    if count > 1:
        raise UsageError(f"{count} files are called {name}. Put each person's id in the name.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "timeseries")
        for path in paths:
            copy_file(path, folder / path.name)
        studies = table_studies(DatasetJob(root=folder, out=out, settings=settings))
        if len(studies) > 1:
            raise UsageError(
                f"The time series make up {len(studies)} studies, by their sessions or split_by. "
                "Give the files of one to each workflow."
            )
        return next(iter(studies.values()))()


def study_of_files(
    paths: list[Path], participants: Path | None, settings: Settings, out: Path
) -> StudyJob:
    """Apply the rules of inclusion to these tables, whose names give the ids."""
    if participants:
        settings = replace(
            settings, people=replace(settings.people, participants_file=participants)
        )
    return (_extracted if all(map(is_extracted, paths)) else _plain)(sorted(paths), settings, out)
