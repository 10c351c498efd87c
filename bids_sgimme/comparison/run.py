"""Compare a study's networks between the groups, or along the scores, that ``--test`` names."""

import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.glossary import GLOSSARY
from bids_sgimme.comparison.networks import compare_groups, design_groups
from bids_sgimme.comparison.outputs import write_comparisons
from bids_sgimme.comparison.report import chapters
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.study.analysis import Analysis

Inputs = tuple[pd.DataFrame | None, object]


def _arrows(job: StudyJob) -> pd.DataFrame | None:
    """Return the group's same-time paths whose direction is supported. No label chose them."""
    gimme = Saved.of(job.out, job.stem, "gimme")
    if gimme is None:
        return None
    paths = gimme.table("paths").reindex(columns=["source", "target", "lag", "level", "direction"])
    known = paths[(paths["level"] == "group") & (paths["direction"] == "supported")]
    return known[known["lag"] == 0][["source", "target"]].drop_duplicates(ignore_index=True)


def gather(job: StudyJob) -> Inputs:
    """Return the known directions, and all else that the results depend on."""
    if not inputs.tested_columns(job.settings):
        raise UsageError("A comparison needs the phenotype to test. Name it with --test.")
    return _arrows(job), inputs.dependencies(job)


def run(job: StudyJob, gathered: Inputs, workers: Workers) -> None:
    """Test each column in turn, as a family of its own."""
    settings, tester = job.settings.comparison, inputs.tester_of(job.settings)
    sample = inputs.compared_series(job)
    designs, results = [], {}
    for column in inputs.tested_columns(job.settings):
        name, people = inputs.ready_to_test(column, inputs.people_of(job.study))
        adjustment = inputs.adjustment_of(settings, people)
        designs.append((name, *design_groups(sample, people, name, adjustment, tester.seed)))
    for done, (name, series, design) in enumerate(designs):
        workers.progress("Comparing networks", done, len(designs))
        inputs.announce_notes(job.title, design)
        results[name] = compare_groups(
            series,
            design,
            tester,
            signal=inputs.signal_of(job),
            networks=inputs.networks_of(job.study),
            arrows=gathered[0],
        )
    workers.progress("Comparing networks", len(designs), len(designs))
    writer = Writer(job.out, job.stem, GLOSSARY)
    asked = {name: getattr(settings, name) for name in inputs.COVARIATE_SETTINGS}
    writer.finish(write_comparisons(writer, results, tester) | {"Settings": asked})


COMPARISON = Analysis(
    title="The comparison of networks",
    glossary=GLOSSARY,
    chapters=chapters,
    commands=("app", "fit", "ergodicity"),
    wanted=lambda settings: bool(inputs.tested_columns(settings)),
    gather=gather,
    check_study=inputs.check_columns,
    run=run,
)
