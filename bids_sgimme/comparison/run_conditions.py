"""``--test session`` and ``--test task``: compare the studies of the same people, in pairs."""

import re
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.conditions import compare_paired
from bids_sgimme.comparison.design import listed
from bids_sgimme.comparison.glossary import CONDITIONS_GLOSSARY
from bids_sgimme.comparison.outputs import write_comparisons
from bids_sgimme.comparison.report import condition_chapters
from bids_sgimme.comparison.results import NetworkComparison
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.series import Sample
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.description import with_variables
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.settings.comparison import CONDITIONS
from bids_sgimme.signals.base import DatasetJob, StudyJob
from bids_sgimme.signals.study import SAME_TR
from bids_sgimme.study.analysis import Analysis

_ENTITIES = {"session": "ses", "task": "task"}


@dataclass(frozen=True)
class Paired:
    """Studies that differ only in their session, or only in their task."""

    by: str
    stem: str
    jobs: list[StudyJob]


def _by_condition(
    job: StudyJob, by: str, variables: list[str]
) -> dict[str, tuple[Sample, pd.DataFrame]]:
    """Return a study's series and measured motion in each condition that it holds."""
    named = re.search(rf"[/_]{_ENTITIES[by]}-([^_]+)", job.stem)
    study, found = job.study, {}
    for label, series in study.conditions(by).items():
        sample = Sample(list(series), study.sample.variables, list(series.values()))
        motion = {
            person: np.mean([run.mean_fd for run in runs if getattr(run, by) == label])
            for person, runs in zip(study.sample.ids, study.runs, strict=True)
            if person in series
        }
        table = pd.DataFrame({inputs.MOTION: motion})
        name = label or (named[1] if named else "")
        found[f"{by} {name}" if name.isdigit() else name] = (
            with_variables(sample, variables),
            table,
        )
    return found


def _pairings(job: DatasetJob, by: str) -> list[Paired]:
    sets: dict[str, list[StudyJob]] = {}
    for study in job.studies:
        parts = Path(study.stem).name.split("_")
        shared = [part for part in parts if not part.startswith(f"{_ENTITIES[by]}-")]
        sets.setdefault("_".join([f"group/across-{by}", *shared]), []).append(study)
    found = [
        Paired(by, stem, jobs)
        for stem, jobs in sorted(sets.items())
        if len(jobs) > 1 or len(jobs[0].study.conditions(by).keys() - {""}) > 1
    ]
    of_eeg = any(
        saved.stem.startswith(f"group/across-{by}")
        for saved in Saved.find(job.out, "eegcomparison")
    )
    if not found and not of_eeg:
        raise UsageError(
            f"--test {by} needs two {by}s or more, and the data have one. Select them all; for "
            f"tables, put {{{_ENTITIES[by]}}} in --pattern, or give a long table a {by} column."
        )
    return found


def gather(job: DatasetJob) -> object:
    """Check that there are conditions to compare, and return what the results depend on."""
    asked = [by for by in CONDITIONS if by in job.settings.comparison.test]
    stems = [paired.stem for by in asked for paired in _pairings(job, by)]
    return stems, [inputs.dependencies(study) for study in job.studies]


def _check_repetition_times(paired: Paired) -> None:
    times = [own.study.repetition_times for own in paired.jobs if own.study.repetition_times]
    unequal = times and max(map(max, times)) > SAME_TR * min(map(min, times))
    if unequal and not paired.jobs[0].settings.people.pool_trs:
        seconds = listed(sorted({f"{time:g}" for own in times for time in own}))
        raise UsageError(
            f"The {paired.by}s differ in repetition time ({seconds} s), which by itself changes "
            "networks. Compare those with the same one, or accept that with --pool-trs."
        )


def _title(paired: Paired) -> str:
    entities = Path(paired.stem).name.split("_")[1:]
    named = ", ".join(part.replace("-", " ") for part in entities if not part.startswith("desc-"))
    networks = "EEG networks" if paired.jobs[0].signal == "eeg" else "Networks"
    return f"{networks} across {paired.by}s" + f": {named}" * bool(named)


def _write(job: DatasetJob, paired: Paired) -> None:
    _check_repetition_times(paired)
    first, settings, tester = (
        paired.jobs[0],
        job.settings.comparison,
        inputs.tester_of(job.settings),
    )
    everywhere = set.intersection(*(set(own.study.sample.variables) for own in paired.jobs))
    variables = [name for name in first.study.sample.variables if name in everywhere]
    dropped = sorted({v for own in paired.jobs for v in own.study.sample.variables} - everywhere)
    found = {
        k: v for own in paired.jobs for k, v in _by_condition(own, paired.by, variables).items()
    }
    labels = sorted(found.keys() - {""}, key=inputs.condition_order)
    people = reduce(
        pd.DataFrame.combine_first, (inputs.people_of(own.study) for own in paired.jobs)
    )
    notes = [f"Left out for lacking values in some {paired.by}: {listed(dropped)}."] * bool(dropped)
    results: dict[str, NetworkComparison] = {}
    for column in inputs.tested_columns(job.settings) or [""]:
        name, table = inputs.ready_to_test(column, people) if column else (None, people)
        result, design = compare_paired(
            {label: found[label][0] for label in labels},
            table,
            name,
            inputs.adjustment_of(settings, table),
            tester,
            confounds={k: found[k][1] for k in labels if settings.motion_column != "none"},
            modelling=inputs.modelling_of(vars(job.settings.gimme), variables),
            signal=inputs.signal_of(first),
            networks=inputs.networks_of(first.study),
        )
        inputs.announce_notes(first.title, replace(design, notes=design.notes + notes))
        results[paired.by] = replace(result, notes=result.notes + notes)
        results |= {f"{name} × {paired.by}": result.interaction} if result.interaction else {}
    writer = Writer(job.out, paired.stem, CONDITIONS_GLOSSARY)
    regions = first.study.regions.rename(columns={"name": "region"})
    writer.table("regions", regions[regions["region"].isin(variables)])
    writer.table("reliability", result.reliability)
    writer.table("agreement", result.agreement)
    noun = first.noun or ("variable" if first.study.diary else "region")
    about = {"Title": _title(paired), "Command": job.command, "Conditions": labels, "Noun": noun}
    writer.finish(about | write_comparisons(writer, results, tester, paired=True))


def run(job: DatasetJob, gathered: object, workers: Workers) -> None:
    """Compare every set of studies that differ only in what ``--test`` names."""
    for by in CONDITIONS:
        for paired in _pairings(job, by) if by in job.settings.comparison.test else ():
            _write(job, paired)


PAIRED = Analysis(
    title="The comparison of conditions",
    glossary=CONDITIONS_GLOSSARY,
    chapters=condition_chapters,
    commands=("app", "fit", "ergodicity"),
    wanted=lambda settings: any(by in settings.comparison.test for by in CONDITIONS),
    gather=gather,
    check_study=inputs.check_columns,
    run=run,
)
