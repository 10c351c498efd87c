"""A study's last step: all its exclusions in one table, and whether those left out differ."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from bids_sgimme.core.reasons import shared_reason
from bids_sgimme.core.statistics import is_categorical
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.evidence.associations import compare_subgroups
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.report.blocks import Chapter, listing
from bids_sgimme.report.flow import Step, exclusion_rows, flow_chapter, steps_of
from bids_sgimme.report.wording import counted, joined
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.signals.study import Study
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.study.report import noun_of

#: Those left out are compared with the rest if each side has this many people.
FEWEST = 5
_EXCLUSIONS = ["participant_id", "excluded", "analysis", "region", "file", "cause", "reason"]
GLOSSARY = Glossary(
    "inclusion",
    tables={
        "exclusions": "Every person, run and region that was left out, of what, and why.",
        "attrition": "Whether the people who were left out differ from the rest.",
    },
    columns={
        "excluded": "What was left out of the whole study: a participant, a run or a region. Or "
        "analysis, if the person was left out of that one only.",
        "analysis": "The step that left people out; in exclusions, n/a for the whole study.",
        "file": "The input file, relative to the input folder.",
        "cause": "The kind of reason, by which the flow of participants counts people.",
        "reason": "Why. The run's messages in logs/ may say more.",
        "variable": "The phenotype, or mean_fd for head motion.",
        "n_used": "People who entered the step, and have a value.",
        "n_left_out": "People who were left out of it, and have a value.",
        "test": "The test.",
        "left_out_are": "higher or lower in rank than the rest; n/a for a category.",
        "p": "Two-sided probability, uncorrected.",
        "q": "p adjusted for the false discovery rate over the step's variables.",
    },
    headings={"n_used": "Entered", "n_left_out": "Left out", "left_out_are": "Those left out are"},
)


def _steps(root: Path, stem: str) -> list[Step]:
    return steps_of(saved for saved in Saved.find(root) if saved.stem == stem)


def _everyone(study: Study) -> pd.DataFrame:
    """Return the phenotypes and head motion of the study's people and of those left out."""
    motion = study.people[["mean_fd"]].drop(columns=study.phenotypes.columns, errors="ignore")
    return pd.concat([motion.join(study.phenotypes), study.left_out]).infer_objects()


def gather(job: StudyJob) -> tuple[list[Step], pd.DataFrame, object]:
    """Return the record of the study's analyses, and what else the tables depend on."""
    rest = job.study.exclusions, job.settings.gimme.alpha
    return _steps(job.out, job.stem), _everyone(job.study), rest


def _attrition(step: Step, people: pd.DataFrame, seed: int) -> pd.DataFrame:
    people = people.reindex(sorted([*step.used, *step.left_out]))
    lost = people.index.isin(list(step.left_out))
    counts = pd.DataFrame({"n_used": people[~lost].count(), "n_left_out": people[lost].count()})
    people = people.loc[:, counts.min(axis=1) >= FEWEST]
    tests = compare_subgroups(1 + lost, people, seed).dropna(subset="p")
    higher = {
        name: "higher" if values.rank()[lost].mean() > values.rank().mean() else "lower"
        for name, values in people.items()
        if not is_categorical(values)
    }
    return tests.join(counts, on="variable").assign(
        analysis=step.name, left_out_are=tests["variable"].map(higher)
    )[["analysis", "variable", "n_used", "n_left_out", "test", "left_out_are", "p", "q"]]


def run(job: StudyJob, inputs: tuple[list[Step], pd.DataFrame, object], workers: Workers) -> None:
    """Write the exclusions of the study and of its analyses, and compare those left out."""
    steps, people, _ = inputs
    reasons = [(item, shared_reason(item.reason)) for item in job.study.exclusions]
    rows = [vars(item) | {"cause": reason.cause, "reason": reason} for item, reason in reasons]
    rows += exclusion_rows(step for step in steps if not step.is_entry).to_dict("records")
    writer = Writer(job.out, job.stem, GLOSSARY)
    writer.table("exclusions", pd.DataFrame(rows, columns=_EXCLUSIONS))
    seed = job.settings.execution.random_seed
    tables = [_attrition(step, people, seed) for step in steps if len(step.left_out) >= FEWEST]
    methods = []
    if tables := [table for table in tables if len(table)]:
        writer.table("attrition", attrition := pd.concat(tables))
        methods.append(
            "Participants who were excluded from an analysis were compared with the others on "
            f"{counted(attrition['variable'].nunique(), 'variable')} "
            f"({joined(sorted(set(attrition['test'])))} tests), with control of the false "
            "discovery rate (Benjamini & Hochberg, 1995)."
        )
    writer.finish({"Alpha": job.settings.gimme.alpha, "Methods": methods})


def _differences(tests: pd.DataFrame) -> str:
    names = [
        f"{row.variable} ({row.left_out_are})" if pd.notna(row.left_out_are) else str(row.variable)
        for row in tests.sort_values("p", kind="stable").itertuples()
    ]
    return joined([*names[:4], f"{len(names) - 4} more"] if len(names) > 5 else names)


def _with_attrition(chapter: Chapter, saved: Saved, steps: list[Step]) -> Chapter:
    """Say of each step that lost people whether they differ from the rest."""
    table = saved.table("attrition") if saved.has("attrition") else None
    findings, cautions = [], []
    for step in (step for step in steps if step.left_out):
        who = "Those left out" if step.is_entry else f"Those left out of “{step.name}”"
        tests = None if table is None else table[table["analysis"] == step.name]
        if tests is None or tests.empty:
            findings.append(
                f"{who} were not compared with the rest, which takes phenotypes and at least "
                f"{FEWEST} people on each side."
            )
        elif len(found := tests[tests["q"] <= saved.summary["Alpha"]]):
            cautions.append(
                f"{who} differ from the rest in {_differences(found)}, so the results may not hold "
                "for people like them."
            )
        else:
            tested = counted(len(tests), "variable")
            findings.append(
                f"{who} were compared with the rest on {tested}, with no clear difference."
            )
    caption = "Those left out against the rest"
    tables = [] if table is None else [listing(caption, table, GLOSSARY.headed(*table))]
    return replace(
        chapter,
        findings=chapter.findings + findings,
        cautions=cautions,
        listings=tables + chapter.listings,
    )


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter on who and what was left out."""
    steps, noun = _steps(saved.root, saved.stem), noun_of(saved)
    table = saved.table("exclusions", ("analysis", "file", "cause", "reason"))
    chapter = flow_chapter(steps, table, noun)
    parts = table[table["excluded"].isin(["run", "region"])].replace({"excluded": {"region": noun}})
    losses = [
        f"Left out, {counted(count, kind)}: {cause}"
        for (kind, cause), count in parts.value_counts(["excluded", "cause"]).items()
    ]
    chapter = replace(chapter, findings=[*chapter.findings, *(f"{line}." for line in losses)])
    return [replace(_with_attrition(chapter, saved, steps), sample_notes=losses)]


INCLUSION = Analysis(
    title="The record of exclusions",
    glossary=GLOSSARY,
    chapters=chapters,
    gather=gather,
    run=run,
)
