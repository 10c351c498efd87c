"""What the stages of latent profiles and of trajectories share."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.mixtures.findings import Findings
from bids_sgimme.pipeline.job import Call
from bids_sgimme.settings import Settings
from bids_sgimme.settings.mixtures import Classes
from bids_sgimme.signals.measures import Catalogue, dataset_catalogue

logger = logging.getLogger(__name__)

DATASET_STEM = "group/desc-dataset"
DATASET_TITLE = "Kinds of people"
#: The EEG measures that are compared between classes without being asked for.
EEG_OUTCOMES = ("eeg:*_log", "eeg:theta_beta")


@dataclass(frozen=True)
class TableJob:
    """A call of ``sgimme profiles`` or ``sgimme growth``."""

    table: Path
    out: Path
    settings: Settings
    command: str
    stem: str


Job = Call | TableJob


def catalogue_of(call: Call, section: Classes) -> Catalogue:
    """Return the columns that the app can use."""
    only = call.settings.selection.participant_label
    return dataset_catalogue(
        call.folders(), call.phenotype_file(), call.out, only, section.id_column
    )


def outside_variables(
    catalogue: Catalogue, section: Classes, modelled: list[str], people: "pd.Index"
) -> tuple[dict[str, Any], list[str]]:
    """Return outcomes and covariates, and the names of the EEG measures among the outcomes.

    EEG power is added unless the classes were made from it, which would make the test circular.
    """
    eeg = [measure for measure in catalogue.measures if measure.kind == "eeg"]
    circular = {catalogue.label(m) for m in eeg} & {name.partition("@")[0] for name in modelled}
    added = [f"{p}@*" for p in EEG_OUTCOMES if not circular and any(m.fits(p) for m in eeg)]
    power = catalogue.by_person(added, "outcomes")
    power = power.loc[:, power.reindex(people).count() > 1]
    outcomes = catalogue.by_person(section.outcomes, "outcomes").assign(**power)
    covariates = catalogue.by_person(section.covariates, "covariates")
    return {"outcome": outcomes, "covariate": covariates}, list(power.columns)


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
    job: Job, glossary: Glossary, findings: Findings, summary: dict[str, Any]
) -> None:
    """Write an analysis's tables and its summary, and tell the user what was found."""
    stem, title = (
        (job.stem, job.table.name) if isinstance(job, TableJob) else (DATASET_STEM, DATASET_TITLE)
    )
    writer = Writer(job.out, stem, glossary)
    for name, table in findings.tables.items():
        writer.table(name, table, _own_columns(table))
    head = {"Title": title, "Command": job.command, "Cautions": findings.cautions}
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
