"""``--test session`` and ``--test task``: compare the studies of the same people, in pairs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.contrasts import Question
from bids_sgimme.comparison.covariates import listed
from bids_sgimme.comparison.glossary import CONDITIONS_GLOSSARY
from bids_sgimme.comparison.outputs import write_comparisons
from bids_sgimme.comparison.reliability import agreement, reliability
from bids_sgimme.comparison.report import condition_chapters
from bids_sgimme.comparison.run import answer
from bids_sgimme.comparison.scans import check_conditions, condition_order, in_order
from bids_sgimme.comparison.strengths import Strengths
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
    jobs: dict[str, StudyJob]  #: by label, which is "" for a study that pools its conditions

    @property
    def first(self) -> StudyJob:
        """The study whose regions and settings stand for all."""
        return next(iter(self.jobs.values()))


def _by_condition(paired: Paired, variables: list[str]) -> dict[str, tuple[Sample, pd.DataFrame]]:
    """Return each condition's series, and what is known of its people, in order."""
    found = {}
    for study_label, job in paired.jobs.items():
        study, people = job.study, inputs.people_of(job.study)
        runs = dict(zip(study.sample.ids, study.runs, strict=True))
        for label, series in study.conditions(paired.by).items():
            sample = Sample(list(series), study.sample.variables, list(series.values()))
            table = people.loc[sample.ids]
            if study.people[inputs.MOTION].notna().any():
                table[inputs.MOTION] = [
                    np.mean([run.mean_fd for run in runs[who] if getattr(run, paired.by) == label])
                    for who in sample.ids
                ]
            name = label or study_label
            name = f"{paired.by} {name}" if name.isdigit() else name
            found[name] = with_variables(sample, variables), table
    return {name: found[name] for name in sorted(found.keys() - {""}, key=condition_order)}


def _pairings(job: DatasetJob, by: str) -> list[Paired]:
    jobs = {study.stem: study for study in job.studies}
    sets = (
        Paired(by, stem, {label: jobs[own] for label, own in stems.items()})
        for stem, stems in inputs.condition_sets(jobs, by, _ENTITIES[by]).items()
    )
    found = [
        own
        for own in sets
        if len(own.jobs) > 1 or len(own.first.study.conditions(by).keys() - {""}) > 1
    ]
    of_eeg = any(saved.summary.get("By") == by for saved in Saved.find(job.out, "eegcomparison"))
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
    times = list(filter(None, (own.study.repetition_times for own in paired.jobs.values())))
    unequal = times and max(map(max, times)) > SAME_TR * min(map(min, times))
    if unequal and not paired.first.settings.people.pool_trs:
        seconds = listed(sorted({f"{time:g}" for own in times for time in own}))
        raise UsageError(
            f"The {paired.by}s differ in repetition time ({seconds} s), which by itself changes "
            "networks. Compare those with the same one, or accept that with --pool-trs."
        )


def _write(job: DatasetJob, paired: Paired, workers: Workers) -> None:
    _check_repetition_times(paired)
    first, tester = paired.first, inputs.tester_of(job.settings)
    everyones = [set(own.study.sample.variables) for own in paired.jobs.values()]
    variables = [v for v in first.study.sample.variables if all(v in own for own in everyones)]
    found = _by_condition(paired, variables)
    check_conditions(list(found))
    strengths = Strengths.of(
        {label: sample for label, (sample, _) in found.items()},
        inputs.modelling_of(vars(job.settings.gimme), variables),
        inputs.signal_of(first),
        inputs.networks_of(first.study),
    )
    if job.settings.comparison.length_column == "auto":
        strengths = strengths.with_equal_lengths()
    scans = in_order({label: table for label, (_, table) in found.items()})
    columns = [None, *inputs.tested_columns(job.settings)]
    questions = [Question(column, paired.by, tuple(found)) for column in columns]
    what = "EEG networks" if first.signal == "eeg" else "Networks"
    title = inputs.set_title(what, paired.by, paired.stem)
    results = answer(replace(job, title=title), strengths, scans, questions, workers)
    writer = Writer(job.out, paired.stem, CONDITIONS_GLOSSARY)
    regions = first.study.regions.rename(columns={"name": "region"})
    writer.table("regions", regions[regions["region"].isin(variables)])
    writer.table("reliability", reliability(strengths, tester.alpha))
    writer.table("agreement", agreement(strengths, tester))
    summary = write_comparisons(writer, results, tester)
    if dropped := sorted(set().union(*everyones) - set(variables)):
        note = f"Left out for lacking values in some {paired.by}: {listed(dropped)}."
        summary["Tests"][paired.by]["Notes"].append(note)
    about = {"Title": title, "Command": job.command, "Conditions": list(found)}
    writer.finish(about | {"Noun": first.variable_noun} | summary)


def run(job: DatasetJob, gathered: object, workers: Workers) -> None:
    """Compare every set of studies that differ only in what ``--test`` names."""
    for by in CONDITIONS:
        for paired in _pairings(job, by) if by in job.settings.comparison.test else ():
            _write(job, paired, workers)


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
