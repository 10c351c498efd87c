"""The writing of latent profiles and of trajectories."""

import logging
from typing import TYPE_CHECKING, Any

import pandas as pd

from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.signals.base import Job

if TYPE_CHECKING:  # it imports scikit-learn, for which the other commands should not wait
    from bids_sgimme.mixtures.findings import Findings

logger = logging.getLogger(__name__)


def _own_columns(table: pd.DataFrame) -> dict[str, str]:
    """Describe the columns that are named after classes and indicators."""
    about = {}
    for name in table.columns:
        if name.startswith("posterior_"):
            about[name] = f"Probability of class {name.removeprefix('posterior_')}."
        elif name.startswith("z_") and "mode" in table:
            about[name] = f"The class's mean of {name.removeprefix('z_')}, as a z-score."
    return about


def write_findings(
    job: Job, glossary: Glossary, findings: "Findings", summary: dict[str, Any]
) -> None:
    """Write an analysis's tables and its summary, and tell the user what was found."""
    writer = Writer(job.out, job.stem, glossary)
    for name, table in findings.tables.items():
        writer.table(name, table, _own_columns(table))
    head = {"Title": job.title, "Command": job.command, "Cautions": findings.cautions}
    writer.finish(head | findings.facts | summary)
    if count := findings.tables["exclusions"]["participant_id"].nunique():
        logger.warning("%d people are left out, wholly or in part; the report says why.", count)
    fit = findings.tables["fit"]
    fit = fit[fit["method"] == "growth"] if "method" in fit else fit
    for caution in dict.fromkeys([*fit["caution"][fit["loglik"].isna()][:1], *findings.cautions]):
        logger.warning("%s", caution)
    sizes = findings.tables["classes"]["n"]
    found = "one class" if len(sizes) == 1 else f"{len(sizes)} classes"
    logger.info("%s: %s, of %s people.", glossary.analysis, found, ", ".join(map(str, sizes)))
    if findings.facts["ClassesByBIC"] > len(sizes) == findings.facts.get("ClassesSupported"):
        logger.info(
            "BIC alone would divide people further, but no gaps were found there. Its partition "
            "is in the column bic_class."
        )
