"""The contrasts of a comparison within people: each one's change between two conditions."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from bids_sgimme.comparison.design import (
    MIN_DF,
    Adjustment,
    Contrast,
    Design,
    checked_basis,
    complete_cases,
    contrasts_of,
    listed,
    regressors_of,
    require_columns,
)
from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.confounds import confound_of
from bids_sgimme.core.errors import DataError


def _changes(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, Floats]:
    """Code the change in each confound that is measured in every scan. It is not centred."""
    changes = {}
    for name in first.columns.intersection(second.columns):
        change = (second[name] - first[name]).astype(float)
        if (change.abs() > 1e-9 * first[name].abs()).any():
            changes[f"change in {name}"] = change.fillna(change.mean()).to_numpy()[:, None]
    return changes


def _paired_contrasts(
    table: pd.DataFrame,
    pair: str,
    test: str | None,
    positions: Ints,
    changes: Mapping[str, Floats],
    roles: Mapping[str, str],
) -> list[Contrast]:
    """Return the contrasts of one pair of conditions, among those who have both."""
    if len(table) <= MIN_DF:
        raise DataError(
            f"{len(table)} people have both conditions of {pair}, and a paired test takes "
            f"{MIN_DF + 1}. Add people, or leave a condition out."
        )
    covariates = {**changes, **{name: regressors_of(table[name], r) for name, r in roles.items()}}
    if test:
        crossed = contrasts_of(table, test, positions, covariates, roles)
        return [replace(own, label=f"({pair}) × ({own.label})") for own in crossed]
    ones = np.ones(len(table))
    mean_change = Contrast(
        label=pair,
        people=positions,
        tested=ones,
        basis=checked_basis(pair, ones, [], covariates),
        sites=np.zeros(len(table), np.int64),
        aside=0 * ones,
        mean_change=True,
    )
    return [mean_change]


def _lacking(has: pd.DataFrame) -> tuple[dict[str, str], list[str]]:
    """Return why those with under two conditions are left out, and who lacks each condition."""
    alone = has[has.sum(axis=1) < 2]
    if len(alone) == len(has):
        raise DataError(f"Nobody has two of {listed(list(has))}. Give a person one id in all.")
    excluded = {i: f"lacks {listed(list(row.index[~row]))}." for i, row in alone.iterrows()}
    notes = [
        f"Left out of comparisons with {name}, which they lack: {listed(list(has.index[~own]))}."
        for name, own in has.items()
        if not own.all()
    ]
    return excluded, notes


def within_people(
    people: pd.DataFrame,
    scans: Mapping[str, pd.DataFrame],
    test: str | None,
    adjustment: Adjustment,
) -> Design:
    """Design paired comparisons; with a ``test``, of how the change depends on it.

    ``scans`` has for each condition a row for each person who has it, with any confounds
    that change between conditions. A person enters each pair of conditions that they have.
    """
    tested = [test] if test else []
    require_columns(people, tested)
    # What is constant in a person cancels in their change, so only a test between people needs it.
    roles = adjustment.roles(people, test)
    roles = {name: role for name, role in roles.items() if test or name in adjustment.columns}
    has = pd.DataFrame({name: people.index.isin(own.index) for name, own in scans.items()})
    unpaired, absences = _lacking(has := has.set_axis(people.index))
    paired = people.drop(index=list(unpaired))
    table, roles, excluded, notes = complete_cases(paired, tested + adjustment.columns, roles)
    contrasts: list[Contrast] = []
    changing: dict[str, str] = {}
    for (a, first), (b, second) in combinations(enumerate(scans), 2):
        own = table[has.loc[table.index, [first, second]].all(axis=1)]
        changes = _changes(scans[first].loc[own.index], scans[second].loc[own.index])
        changing |= {n: confound_of(n.removeprefix("change in ")) or "named" for n in changes}
        positions = people.index.get_indexer(own.index)
        found = _paired_contrasts(own, f"{second} − {first}", test, positions, changes, roles)
        contrasts += [replace(contrast, conditions=(a, b)) for contrast in found]
    return Design(
        tested=test,
        ids=list(people.index),
        contrasts=contrasts,
        table=table[tested + list(roles)],
        covariates=roles | changing,
        excluded=excluded | unpaired,
        notes=notes + absences,
    )
