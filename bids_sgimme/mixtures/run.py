"""What the stages of latent profiles and of trajectories share."""

import logging
from typing import Any

import pandas as pd

from bids_sgimme.core.privacy import MIN_CATEGORY, pool_rare
from bids_sgimme.mixtures.auxiliary import coded
from bids_sgimme.settings.mixtures import Classes
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.tables.measures import Catalogue, dataset_catalogue

logger = logging.getLogger(__name__)

#: The EEG measures that are compared between classes without being asked for.
EEG_OUTCOMES = ("eeg:*_log", "eeg:theta_beta")


def catalogue_of(dataset: DatasetJob, section: Classes) -> Catalogue:
    """Return the columns that the app can use."""
    only = dataset.settings.selection.participant_label
    return dataset_catalogue(
        dataset.folders(),
        dataset.phenotype_file(),
        dataset.out,
        only,
        id_column=section.id_column,
        missing_values=section.missing_values,
    )


def reportable(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Keep the roles that have columns, and hide categories that would point to a few people."""
    kept = {role: table.copy() for role, table in tables.items() if table.shape[1]}
    for role, table in kept.items():
        for name, column in table.items():
            if role != "indicator" and column.count() and coded(column, role)[1] != [None]:
                table[name] = pooled = pool_rare(column)
                if not pooled.equals(column):
                    logger.warning(
                        "%s: categories of fewer than %d people are pooled, or count as missing.",
                        name,
                        MIN_CATEGORY,
                    )
    return kept


def auxiliary_variables(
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
