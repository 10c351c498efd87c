"""Fitted models as tables and as igraph graphs."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from bids_sgimme.core.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.gimme.inputs.layout import Layout
from bids_sgimme.gimme.inputs.moments import Moments
from bids_sgimme.gimme.kernel.assess import ADEQUACY, WEIGHTS
from bids_sgimme.gimme.kernel.indices import INDICES
from bids_sgimme.gimme.kernel.model import ABSENT, FIXED
from bids_sgimme.gimme.search.cohort import Cohort

# By the codes of kernel.model. Everyone has the forced and fixed paths, so they are the group's.
LEVELS = np.array(["", "group", "group", "subgroup", "individual", "group"], dtype=object)
DIRECTIONS = ["undetermined", "supported"]
FIT_COLUMNS = (
    *(name for name in INDICES if name != "discrepancy"),
    "pvalue",
    "n_paths",
    "npar",
    "logl",
    "aic",
    "bic",
)


def weight_table(
    layout: Layout,
    ids: list[str],
    cells: tuple[Ints, ...],
    level: Codes,
    estimates: tuple[Floats, Floats, Floats],
    supported: Flags | None = None,
) -> pd.DataFrame:
    """Tabulate ``cells`` of (person, target, column) with their beta, beta_std and its error."""
    (who, target, column), (beta, standardised, se) = cells, estimates
    variables, direction = pd.array(layout.nodes, dtype="str"), {}
    if supported is not None:
        direction["direction"] = pd.array(DIRECTIONS, dtype="str").take(
            supported[cells].astype(int)
        )
    return pd.DataFrame(
        {
            "participant_id": pd.array(ids, dtype="str").take(who),
            "source": variables.take(layout.node[column]),
            "target": variables.take(target),
            "lag": layout.lag[column],
            "level": pd.array(LEVELS, dtype="str").take(level[cells]),
            **direction,
            "beta": beta,
            "beta_std": standardised,
            "se": se,
            "z": standardised / se,
            "p": 2 * ndtr(-np.abs(standardised / se)),
        },
        copy=False,
    )


def _cell_table(
    cohort: Cohort, moments: Moments, ids: list[str], part: slice, supported: Flags | None = None
) -> pd.DataFrame:
    converged = cohort.assess(cohort.everyone, WEIGHTS | ADEQUACY)
    who, target, column = np.nonzero(cohort.level[converged, :, part] != ABSENT)
    cells = (converged[who], target, column + part.start)
    estimates = (
        cohort.model.theta[cells] * cohort.layout.units(moments.sd)[cells],
        cohort.scores.beta[cells],
        np.where(cohort.level[cells] == FIXED, np.nan, cohort.scores.se[cells]),
    )
    return weight_table(cohort.layout, ids, cells, cohort.level, estimates, supported)


def path_table(
    cohort: Cohort,
    moments: Moments,
    ids: list[str],
    supported: Flags | None = None,
) -> pd.DataFrame:
    """One row per path of each person whose fit converged.

    With ``supported``, shaped like the cohort's levels, there is a column ``direction``.
    """
    return _cell_table(cohort, moments, ids, slice(0, len(cohort.layout.columns)), supported)


def covariance_table(cohort: Cohort, moments: Moments, ids: list[str]) -> pd.DataFrame:
    """One row per residual covariance of each person whose fit converged."""
    layout = cohort.layout
    table = _cell_table(cohort, moments, ids, slice(len(layout.columns), None))
    names = {"target": "first", "source": "second", "beta": "covariance", "beta_std": "correlation"}
    table = table.rename(columns=names)
    return table[["participant_id", "first", "second", *table.columns[4:]]]


def no_covariances() -> pd.DataFrame:
    """Return the table of a model without residual covariances."""
    names = ["participant_id", "first", "second", "level", "covariance", "correlation"]
    return pd.DataFrame(columns=[*names, "se", "z", "p"])


def fit_columns(cohort: Cohort, moments: Moments) -> dict[str, Any]:
    """Each person's fit indices; NaN where they do not exist."""
    converged = cohort.assess(cohort.everyone, ADEQUACY)
    p, width = len(cohort.layout.targets), len(cohort.layout.columns)
    values = np.full_like(cohort.scores.indices, np.nan)
    values[converged] = cohort.scores.indices[converged]
    fit: dict[str, Any] = dict(zip(INDICES, values.T, strict=True))
    n_paths: Ints = ((cohort.level != ABSENT) & (cohort.level != FIXED)).sum(axis=(1, 2))
    # As lavaan counts: means, and the covariances of the lagged block, are parameters too.
    npar = n_paths + p + width + (width - p) * (width - p + 1) // 2
    constants = 2 * np.log(moments.sd) + 1 + np.log(2 * np.pi)
    for k, gaps in enumerate(cohort.gaps):
        if gaps is not None:
            constants[k] *= gaps.seen
    logl = -cohort.n / 2 * (fit.pop("discrepancy") + constants.sum(axis=1))
    return fit | {
        "pvalue": chdtrc(fit["df"], fit["chisq"]),
        "n_paths": n_paths,
        "npar": npar,
        "logl": logl,
        "aic": 2 * npar - 2 * logl,
        "bic": np.log(cohort.n) * npar - 2 * logl,
    }


def _edges(paths: pd.DataFrame, covariances: pd.DataFrame) -> pd.DataFrame:
    names = {"first": "source", "second": "target", "covariance": "beta", "correlation": "beta_std"}
    pairs = covariances.rename(columns=names)
    pairs = pairs.assign(lag=0, kind="covariance", direction="undetermined")
    return pd.concat([paths.assign(kind="path"), *([pairs] if len(pairs) else [])])


def _graph(edges: pd.DataFrame, nodes: list[str]) -> Any:
    import igraph  # slow to import

    position = pd.Index(nodes)
    ends = zip(
        *(position.get_indexer(edges[end]).tolist() for end in ("source", "target")), strict=True
    )
    about = {name: edges[name].tolist() for name in edges.columns.drop(["source", "target"])}
    return igraph.Graph(
        len(nodes), list(ends), True, vertex_attrs={"name": nodes}, edge_attrs=about
    )


def person_graph(paths: pd.DataFrame, covariances: pd.DataFrame, nodes: list[str]) -> Any:
    """Return one person's rows as a directed multigraph; a covariance is one edge of that kind."""
    return _graph(_edges(paths, covariances).drop(columns="participant_id"), nodes)


def group_graph(paths: pd.DataFrame, covariances: pd.DataFrame, nodes: list[str]) -> Any:
    """Return an edge per path and level, with the ``count`` of people and their mean weight."""
    keys = ["source", "target", "lag", "kind", "level", "direction"]
    by_path = _edges(paths, covariances).groupby(keys)
    edges = by_path.agg(count=("beta_std", "size"), beta_std=("beta_std", "mean"))
    return _graph(edges.reset_index(), nodes)
