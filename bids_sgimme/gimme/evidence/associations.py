"""Relate subgroups and path weights to what else is known of the people.

The tests use ranks or permutations, since phenotypes are often skewed and subgroups small. Among
relatives, every p value comes from permutations that keep families together.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, stdtr

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.confounds import confound_of
from bids_sgimme.core.families import families_of, family_permutations, has_relatives
from bids_sgimme.core.privacy import identifying_columns, pool_rare
from bids_sgimme.core.statistics import fdr, is_categorical, monte_carlo_p, permutation_p

MIN_PEOPLE = 6
PERMUTATIONS = 9999
#: Among relatives, permutations cost more. They are drawn in this many batches of this size.
FAMILY_BATCHES, FAMILY_BATCH = 10, 200
#: A confound explains the subgroups if it is significant and shares this much variance with them.
EXPLAINS = 0.25

_COLUMNS = ["variable", "n_people", "test", "effect_name", "effect", "p"]


def _codes(column: "pd.Series[Any]") -> Ints:
    """Number the categories in sorted order; letter case does not make a new one."""
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype(str).str.lower()
    return pd.factorize(column, sort=True)[0]


def _untestable(column: "pd.Series[Any]") -> str | None:
    if len(column) < MIN_PEOPLE:
        return f"not tested: fewer than {MIN_PEOPLE} values"
    levels = _codes(column).max() + 1
    if levels < 2:
        return "not tested: the same for everyone"
    if is_categorical(column) and 2 * levels > len(column):
        return "not tested: too many categories"
    return None


def _centred_ranks(values: Any) -> Floats:
    """Return each column's ranks, scaled to a sum of squares of 1."""
    ranks = pd.DataFrame(values).rank().to_numpy() - (len(values) + 1) / 2
    size = np.linalg.norm(ranks, axis=0)
    return ranks / np.where(size > 0, size, np.nan)


def _families(table: pd.DataFrame, family: Any) -> Ints:
    """Take a column's name, "auto" or None, or each row's family."""
    if family is None or isinstance(family, str):
        return families_of(table, family)
    return families_of(pd.DataFrame({"family": np.asarray(family)}), "family")


def _family_p(statistic: Callable[[Any], Floats], labels: Any, families: Ints, seed: int) -> Floats:
    """Test a statistic of (permutation, person) labels by permuting whole families."""
    rng, observed = np.random.default_rng(seed), statistic(labels[None])
    n_reached = sum(
        (
            statistic(labels[family_permutations(families, FAMILY_BATCH, rng)]) >= observed - 1e-12
        ).sum(axis=0)
        for _ in range(FAMILY_BATCHES)
    )
    p = monte_carlo_p(n_reached, FAMILY_BATCHES * FAMILY_BATCH)
    return np.where(np.isnan(observed[0]), np.nan, p)


def _between_groups(scores: Floats, groups: Ints) -> Floats:
    """Return the sums of squares between groups, for each row of (permutation, person) groups."""
    return np.sum(
        [((groups == k) @ scores) ** 2 / (groups[0] == k).sum() for k in np.unique(groups[0])],
        axis=0,
    )


def _kruskal(values: Any, groups: Ints, families: Ints, seed: int) -> dict[str, Any]:
    statistic = partial(_between_groups, _centred_ranks(values))
    share = statistic(groups[None])[0]
    if has_relatives(families):
        p = _family_p(statistic, groups, families, seed)
    else:
        p = chdtrc(len(np.unique(groups)) - 1, (len(groups) - 1) * share)
    return {"test": "Kruskal-Wallis", "effect_name": "epsilon squared", "effect": share, "p": p}


def _spearman(values: Any, other: Any, families: Ints, seed: int) -> dict[str, Any]:
    ranks, others = _centred_ranks(values), _centred_ranks(other)[:, 0]
    rho, df = np.clip(others @ ranks, -1, 1), len(other) - 2
    if has_relatives(families):
        p = _family_p(lambda drawn: np.abs(drawn @ ranks), others, families, seed)
    else:
        p = 2 * stdtr(df, -np.abs(rho) * np.sqrt(df / np.maximum(1 - rho**2, 1e-300)))
    return {"test": "Spearman", "effect_name": "rho", "effect": rho, "p": p}


def _chi_squared(categories: Ints, groups: Ints, families: Ints, seed: int) -> dict[str, Any]:
    table = pd.crosstab(groups, categories).to_numpy()
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    expected = np.outer(rows, columns) / len(groups)
    chi2 = ((table - expected) ** 2 / expected).sum()
    if has_relatives(families):
        scores = (categories[:, None] == np.unique(categories)) / np.sqrt(columns)
        p = _family_p(
            lambda drawn: _between_groups(scores, drawn).sum(axis=1, keepdims=True),
            groups,
            families,
            seed,
        )[0]
    else:
        from scipy.stats import random_table  # slow to import

        drawn = random_table(rows, columns, seed=np.random.default_rng(seed)).rvs(PERMUTATIONS)
        p = permutation_p(chi2, ((drawn - expected) ** 2 / expected).sum(axis=(1, 2)), 1e-9)
    effect = np.sqrt(chi2 / (len(groups) * (min(table.shape) - 1)))
    name = "permutation chi-squared"
    return {"test": name, "effect_name": "Cramér's V", "effect": [effect], "p": [p]}


def defining_columns(labels: Ints, table: pd.DataFrame) -> list[str]:
    """Name the columns that say the same as given subgroups, and so cannot be tested by them.

    Parameters
    ----------
    labels : ndarray
        Each person's subgroup, from 1.
    table : DataFrame
        Their phenotypes, in the same order.

    Returns
    -------
    list of str
        The names of those columns.
    """
    known = table[labels > 0]
    pairs = {
        name: pd.crosstab(labels[labels > 0], column.to_numpy()) > 0
        for name, column in known.items()
    }
    return [
        str(name)
        for name, held in pairs.items()
        if min(held.shape) > 1 and held.sum(axis=0).max() == held.sum(axis=1).max() == 1
    ]


def _shown(category: object) -> str:
    return f"{category:g}" if isinstance(category, float) else str(category)


def _by_subgroup(column: "pd.Series[Any]", labels: Ints) -> str:
    parts = []
    for label, own in column.groupby(labels):
        if is_categorical(column):
            counts = own.map(_shown).value_counts()
            summary = ", ".join(f"“{value}” for {n}" for value, n in counts.items())
        else:
            summary = f"a median of {own.median():.4g}"
        parts.append(f"{summary} in subgroup {label}")
    return "; ".join(parts)


def compare_subgroups(
    labels: Any, table: pd.DataFrame, seed: int = 0, family: Any = "auto"
) -> pd.DataFrame:
    """Test whether subgroups differ in each phenotype.

    Parameters
    ----------
    labels : array of int, shape (N,)
        Subgroups from 1, such as ``SGIMME.labels_``. Other values are left out.
    table : DataFrame
        Phenotypes, with rows in the order of ``labels``. Names, dates, record numbers and free
        text are not tested.
    seed : int
        Of the permutations.
    family : str, array or None
        The column that says who is related to whom, or each person's family. "auto" recognises a
        name like ``family_id``.

    Returns
    -------
    DataFrame
        A row for each column, with ``test``, ``effect``, ``p`` and ``q``, which controls the
        false discovery rate over the columns.
    """
    labels, rows, private = np.asarray(labels), [], identifying_columns(table)
    families = _families(table, family)
    for name, column in table.items():
        column = column.where(labels > 0)
        row: dict[str, Any] = {"variable": name, "test": _untestable(column.dropna())}
        if row["test"] is None and name in private:
            row["test"] = f"not tested: holds {private[name]}"
        if row["test"] is None and is_categorical(column):
            if (pooled := pool_rare(column)).nunique() < 2:
                row["test"] = "not tested: fewer than two categories have five people"
            else:
                column = pooled
        known = column.notna().to_numpy()
        column, own = column[known], labels[known]
        row["n_people"] = len(own)
        if row["test"] is None and len(np.unique(own)) < 2:
            row["test"] = "not tested: known in one subgroup only"
        if row["test"] is None:
            if is_categorical(column):
                row |= _chi_squared(_codes(column), own, families[known], seed)
            else:
                row |= _kruskal(column, own, families[known], seed)
            row |= {"effect": row["effect"][0], "p": row["p"][0]}
            row["by_subgroup"] = _by_subgroup(column, own)
        rows.append(row)
    result = pd.DataFrame(rows, columns=[*_COLUMNS, "by_subgroup"])
    result.insert(len(_COLUMNS), "q", fdr(result["p"]))
    return result


def check_confounds(
    labels: Any, table: pd.DataFrame, alpha: float = 0.05, seed: int = 0, family: Any = "auto"
) -> pd.DataFrame:
    """Test whether motion, scan length, site or session explain the subgroups.

    Parameters
    ----------
    labels : array of int, shape (N,)
        Subgroups from 1.
    table : DataFrame
        With rows in the order of ``labels``. Confounds are recognised by their columns' names.
    alpha : float
        The false discovery rate.
    seed : int
        Of the permutations.
    family : str, array or None
        The column that says who is related to whom, or each person's family. "auto" recognises a
        name like ``family_id``.

    Returns
    -------
    DataFrame
        As ``compare_subgroups`` gives, with each column's ``confound`` and ``verdict``.
    """
    names = [name for name in table.columns if confound_of(str(name))]
    result = compare_subgroups(labels, table[names], seed, _families(table, family))
    shared = result["effect"].astype(float) ** np.where(result["test"] == "Kruskal-Wallis", 1, 2)
    verdicts = np.select(
        [result["p"].isna(), result["q"] > alpha, shared >= EXPLAINS],
        ["not tested", "no evidence", "explains"],
        "related",
    )
    result.insert(0, "confound", [confound_of(str(name)) for name in names])
    return result.assign(verdict=verdicts)


def compare_weights(
    weights: pd.DataFrame, table: pd.DataFrame, family: Any = "auto"
) -> pd.DataFrame:
    """Screen each shared path's weight against each phenotype, by ranks and without adjustment.

    To test a hypothesis, use ``compare_networks``, which adjusts and covers every connection.

    Parameters
    ----------
    weights : DataFrame
        ``SGIMME.weights_``.
    table : DataFrame
        Phenotypes, indexed by id. Names, dates, record numbers and free text are skipped.
    family : str, array or None
        The column that says who is related to whom, or each person's family. "auto" recognises a
        name like ``family_id``.

    Returns
    -------
    DataFrame
        A row for each path and phenotype. ``q`` controls the false discovery rate within each
        phenotype. Two categories are coded 0 and 1 in sorted order, so ``effect`` has a sign.
    """
    families = pd.Series(_families(table, family), table.index)
    table = table.drop(columns=list(identifying_columns(table)))
    keys = ["source", "target", "lag"]
    wide = weights.pivot(index="participant_id", columns=keys, values="beta_std").dropna()
    parts = []
    for name, column in table.reindex(wide.index).items():
        column = column.dropna()
        if _untestable(column) is None:
            values, codes = wide.loc[column.index].to_numpy(), _codes(column)
            several = is_categorical(column) and codes.max() > 1
            test = _kruskal if several else _spearman
            found = test(values, codes, families[column.index].to_numpy(), 0)
            paths = wide.columns.to_frame(index=False)
            found["higher_in"] = None
            if codes.max() == 1:
                first, second = (_shown(column[codes == code].iloc[0]) for code in (0, 1))
                found["higher_in"] = np.where(found["effect"] > 0, second, first)
            parts.append(paths.assign(variable=name, n_people=len(column), **found))
    empty = pd.DataFrame(columns=[*keys, *_COLUMNS, "higher_in"])
    result = pd.concat(parts, ignore_index=True) if parts else empty
    return result.assign(q=result.groupby("variable")["p"].transform(fdr))
