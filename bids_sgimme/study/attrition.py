"""Whether the people who were left out of a step differ from the rest."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bids_sgimme.core.statistics import is_categorical
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.evidence.associations import compare_subgroups
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.report.blocks import Chapter, listing
from bids_sgimme.report.flow import Step, exclusion_rows, flow_chapter, steps_of
from bids_sgimme.report.wording import counted, joined
from bids_sgimme.signals.base import DatasetJob, Job, StudyJob, TableJob
from bids_sgimme.signals.study import Study
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.tables.instruments import phenotypes_of
from bids_sgimme.tables.phenotypes import read_people

#: Those left out are compared with the rest if each side has this many people.
FEWEST = 5
GLOSSARY = Glossary(
    "attrition",
    tables={"attrition": "Whether the people who were left out differ from the rest."},
    columns={
        "analysis": "The step that left people out.",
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
#: By stem, the steps of the results that belong to no study; what is known of their people; α.
Gathered = tuple[dict[str, list[Step]], pd.DataFrame, float]


def steps_at(root: Path, stem: str) -> list[Step]:
    """Return the record of all analyses that share a stem."""
    return steps_of(saved for saved in Saved.find(root) if saved.stem == stem)


def everyone_in(study: Study) -> pd.DataFrame:
    """Return the phenotypes and head motion of the study's people and of those left out."""
    motion = study.people[["mean_fd"]].drop(columns=study.phenotypes.columns, errors="ignore")
    return pd.concat([motion.join(study.phenotypes), study.left_out]).infer_objects()


def _steady(table: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each id, with the columns that have one value in each person."""
    by_person = table.groupby(level=0)
    return by_person.first().loc[:, by_person.nunique().max() <= 1]


def known_across(studies: Sequence[StudyJob]) -> pd.DataFrame:
    """Join what the studies know. A column that changes between them is kept once for each.

    Its mean would depend on which visits a person came to, and so set dropouts apart by itself.
    """
    tables = {job.title: everyone_in(job.study) for job in studies}
    steady = _steady(pd.concat(tables.values()))
    each = [
        own.drop(columns=steady.columns, errors="ignore").add_suffix(f" ({title})")
        for title, own in tables.items()
    ]
    return pd.concat([steady, *each], axis=1)


def _people(job: DatasetJob | TableJob, ids: list[str]) -> pd.DataFrame:
    if isinstance(job, TableJob):
        own = job.settings.profiles  # whose options for reading are those of growth too
        table = read_people(job.table, own.id_column, own.missing_values)
        table = table.drop(columns=list(table.attrs.get("faults", ())), errors="ignore")
        return _steady(table)
    known = known_across(job.studies) if job.studies else pd.DataFrame()
    if others := [who for who in ids if who not in known.index]:
        return pd.concat([known, phenotypes_of(job, others)[0]])
    return known


def gather(job: DatasetJob | TableJob) -> Gathered:
    """Find the results of the whole dataset that left enough people out to compare them."""
    found = [saved for saved in Saved.find(job.out) if not saved.sibling("study")]
    records = {stem: steps_at(job.out, stem) for stem in {saved.stem for saved in found}}
    records = {
        stem: steps
        for stem, steps in sorted(records.items())
        if any(len(step.left_out) >= FEWEST for step in steps)
    }
    ids = {who for own in records.values() for s in own for who in (*s.used, *s.left_out)}
    return records, _people(job, sorted(ids)) if ids else pd.DataFrame(), job.settings.gimme.alpha


def _tests(step: Step, people: pd.DataFrame, seed: int) -> pd.DataFrame:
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


def finish_with_attrition(
    writer: Writer, job: Job, steps: Sequence[Step], people: pd.DataFrame
) -> None:
    """Compare those whom each step left out with the rest, and write the summary."""
    seed, methods = job.settings.execution.random_seed, []
    tables = [_tests(step, people, seed) for step in steps if len(step.left_out) >= FEWEST]
    if tables := [table for table in tables if len(table)]:
        writer.table("attrition", attrition := pd.concat(tables))
        methods.append(
            "Participants who were excluded from an analysis were compared with the others on "
            f"{counted(attrition['variable'].nunique(), 'variable')} by "
            f"{joined(sorted(set(attrition['test'])))} tests, with control of the "
            "false discovery rate (Benjamini & Hochberg, 1995)."
        )
    writer.finish({"Alpha": job.settings.gimme.alpha, "Methods": methods})


def run(job: DatasetJob | TableJob, gathered: Gathered, workers: Workers) -> None:
    """Write a table beside each of those results."""
    records, people, _ = gathered
    for stem, steps in records.items():
        finish_with_attrition(Writer(job.out, stem, GLOSSARY), job, steps, people)


def _differences(tests: pd.DataFrame) -> str:
    names = [
        f"{row.variable} ({row.left_out_are})" if pd.notna(row.left_out_are) else str(row.variable)
        for row in tests.sort_values("p", kind="stable").itertuples()
    ]
    return joined([*names[:4], f"{len(names) - 4} more"] if len(names) > 5 else names)


def with_attrition(chapter: Chapter, saved: Saved, steps: list[Step]) -> Chapter:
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
    """Return the chapter on who was left out."""
    steps = steps_at(saved.root, saved.stem)
    return [with_attrition(flow_chapter(steps, exclusion_rows(steps)), saved, steps)]


#: For the results that belong to no study. A study's last step does the same for its own.
ATTRITION = Analysis(
    title="The comparison of those left out",
    glossary=GLOSSARY,
    chapters=chapters,
    gather=gather,
    run=run,
)
