"""Compare the same people across sessions or tasks, and along what changes between their visits."""

from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.driver import with_key
from bids_sgimme.comparison.glossary import CONDITIONS_GLOSSARY
from bids_sgimme.comparison.outputs import write_comparisons
from bids_sgimme.comparison.reliability import agreement, reliability
from bids_sgimme.comparison.report import condition_chapters
from bids_sgimme.comparison.run import answer
from bids_sgimme.comparison.sample import course_of
from bids_sgimme.comparison.scans import check_conditions, in_order
from bids_sgimme.comparison.strengths import Strengths
from bids_sgimme.comparison.visits import questions_across, require_visits
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.messages import listed
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.series import Sample
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.model.design import with_variables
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

    @property
    def noun(self) -> str | None:
        """What ``--test`` calls the conditions, such as a diary's phase; None if it names none."""
        tested, column = self.first.settings.comparison.test, self.first.study.session_column
        if self.by == "session" and column and inputs.is_named(column, tested):
            return column
        return self.by if self.by in tested else None

    @property
    def columns(self) -> list[str]:
        """The phenotypes to test. Unless conditions are asked for, only those that change."""
        study, settings = self.first.study, self.first.settings
        if self.noun:
            names = inputs.tested_columns(settings)
            return [
                name for name in names if not inputs.is_named(name, [study.session_column or ""])
            ]
        return inputs.changing_columns(settings, study.visits) if self.by == "session" else []


def _by_condition(paired: Paired, variables: list[str]) -> dict[str, tuple[Sample, pd.DataFrame]]:
    """Return each condition's series, and what is known of its people."""
    found = {}
    for study_label, job in paired.jobs.items():
        for label, series in job.study.conditions(paired.by).items():
            sample = Sample(list(series), job.study.sample.variables, list(series.values()))
            people = inputs.people_of(job.study, paired.by, label)
            found[label or study_label] = with_variables(sample, variables), people
    return {label: own for label, own in found.items() if label}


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
    of_eeg = (saved.summary.get("By") for saved in Saved.find(job.out, "eegcomparison"))
    if by in job.settings.comparison.test and not found and by not in of_eeg:
        raise UsageError(
            f"--test {by} needs two {by}s or more, and the data have one. Select them all; for "
            f"tables, put {{{_ENTITIES[by]}}} in --pattern, or give a long table a {by} column.",
            Reason("the test needs two sessions or tasks, and the data have one"),
        )
    return [own for own in found if own.noun or own.columns]


def gather(job: DatasetJob) -> object:
    """Check that there are conditions to compare, and return what the results depend on."""
    if job.studies:
        tested = (
            inputs.between_columns(job.settings, inputs.people_of(own.study), own.study.visits)
            for own in job.studies
        )
        require_visits(inputs.tested_columns(job.settings), set().union(*tested))
    stems = [paired.stem for by in CONDITIONS for paired in _pairings(job, by)]
    return stems, [inputs.dependencies(study) for study in job.studies]


def _check_repetition_times(paired: Paired) -> None:
    times = list(filter(None, (own.study.repetition_times for own in paired.jobs.values())))
    unequal = times and max(map(max, times)) > SAME_TR * min(map(min, times))
    if unequal and not paired.first.settings.people.pool_trs:
        seconds = listed(sorted({f"{time:g}" for own in times for time in own}))
        raise UsageError(
            f"The {paired.by}s differ in repetition time ({seconds} s), which by itself changes "
            "networks. Compare those with the same one, or accept that with --pool-trs.",
            Reason("the conditions differ in repetition time"),
        )


def _write(job: DatasetJob, paired: Paired, workers: Workers) -> None:
    _check_repetition_times(paired)
    first, tester, noun = paired.first, inputs.tester_of(job.settings), paired.noun or paired.by
    everyones = [set(own.study.sample.variables) for own in paired.jobs.values()]
    variables = [v for v in first.study.sample.variables if all(v in own for own in everyones)]
    found = _by_condition(paired, variables)
    labels, ordered = inputs.ordered_conditions(found, paired.by, job.settings.comparison)
    found = {inputs.condition_name(label, noun): found[label] for label in labels}
    check_conditions(list(found))
    strengths = Strengths.of(
        {name: sample for name, (sample, _) in found.items()},
        inputs.modelling_of(vars(job.settings.gimme), variables),
        inputs.signal_of(first),
        inputs.networks_of(first.study),
    )
    if job.settings.comparison.length_column == "auto":
        strengths = strengths.with_equal_lengths()
    scans = in_order({name: table for name, (_, table) in found.items()})
    columns = [inputs.column_name(name, scans, "--test") for name in paired.columns]
    change, *others = questions_across(scans, noun, list(found), columns, ordered)
    title = inputs.set_title(
        "EEG networks" if first.signal == "eeg" else "Networks", noun, paired.stem
    )
    questions = [change, *others] if paired.noun else [replace(own, by=None) for own in others]
    results = answer(replace(job, title=title), strengths, scans, questions, workers)
    writer = Writer(job.out, paired.stem, CONDITIONS_GLOSSARY)
    regions = first.study.regions.rename(columns={"name": "region"})
    writer.table("regions", regions[regions["region"].isin(variables)])
    writer.table("reliability", reliability(strengths, tester.alpha))
    writer.table("agreement", agreement(strengths, tester))
    connections = strengths.families["connections"]
    courses = {
        own.design.question.name: course_of(own.design, own.connections, connections)
        for own in results
    }
    writer.table("course", with_key("tested", courses))
    summary = write_comparisons(writer, results, tester)
    if dropped := sorted(set().union(*everyones) - set(variables)):
        for about in summary["Tests"].values():
            about["Notes"].append(f"Left out for lacking values in some {noun}: {listed(dropped)}.")
    about = {"Title": title, "Command": job.command, "Conditions": list(found)}
    writer.finish(about | {"Noun": first.variable_noun} | summary)


def run(job: DatasetJob, gathered: object, workers: Workers) -> None:
    """Compare every set of studies that differ only in their session, or only in their task."""
    sets = (paired for by in CONDITIONS for paired in _pairings(job, by))
    inputs.write_each(
        job, PAIRED.name, {own.stem: partial(_write, job, own, workers) for own in sets}
    )


PAIRED = Analysis(
    title="The comparison of conditions",
    glossary=CONDITIONS_GLOSSARY,
    chapters=condition_chapters,
    wanted=lambda settings: bool(settings.comparison.test),
    gather=gather,
    check_study=inputs.check_columns,
    run=run,
    reads=("gimme", "eegcomparison"),
)
