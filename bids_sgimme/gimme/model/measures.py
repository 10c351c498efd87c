"""One number per person for each thing that GIMME papers analyse.

Columns that begin with ``n_paths`` or ``path_density`` count the paths that a search drew. All
others come from the estimates on every connection, and need no search.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import erf

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.series import Sample
from bids_sgimme.core.statistics import column_means
from bids_sgimme.core.workers import batches
from bids_sgimme.gimme.model.networks import Networks

CENTRALITY_STEPS = 50
#: What a column means, by how its name begins. The rest of the name is a variable or a network.
MEASURES = {
    "path_density": "Drawn paths over possible ones, without autoregressions and inputs.",
    "n_paths_at_": "Drawn paths that touch this variable.",
    "n_paths_from_": "Drawn paths with a supported direction that leave this variable.",
    "n_paths_to_": "Drawn paths with a supported direction that reach this variable.",
    "n_paths": "Drawn paths of this kind, without autoregressions and inputs.",
    "mean_strength_lag1": "Mean absolute lag-1 weight between variables, drawn or not.",
    "mean_strength_": "Mean absolute partial correlation of these pairs, drawn or not.",
    "mean_inertia": "Mean autoregression at lag 1.",
    "strength_": "Sum of this variable's absolute partial correlations.",
    "centrality_": "Eigenvector centrality in the absolute partial correlations; the mean is 1.",
    "in_strength_": "Sum of the absolute lag-1 weights that reach this variable from the others.",
    "out_strength_": "Sum of the absolute lag-1 weights from this variable to the others.",
    "inertia_": "This variable's autoregression at lag 1.",
    "item_mean_": "Mean of this variable, as it was given.",
    "item_sd_": "Standard deviation of this variable, as it was given.",
    "item_rmssd_": "Root mean square of the differences between its successive values.",
}


def describe_measure(column: str) -> str:
    """Say what a column of the measures means."""
    return next(text for start, text in MEASURES.items() if column.startswith(start))


def _by_variable(measure: str, variables: list[str], values: Floats) -> dict[str, Floats]:
    return {f"{measure}_{name}": own for name, own in zip(variables, values.T, strict=True)}


def _expected_sizes(values: Floats, errors: Floats) -> Floats:
    """Return the posterior mean of each absolute value.

    The absolute value of the estimate would be smaller for shorter series, which are pooled more.
    """
    z = values / errors / np.sqrt(2)
    return np.asarray(values * erf(z) + errors * np.sqrt(2 / np.pi) * np.exp(-(z**2)))


def _eigenvector_centrality(sizes: Floats) -> Floats:
    """Return the leading eigenvector of each matrix, scaled to a mean of 1."""
    vectors, shift = np.ones((*sizes.shape[:2], 1)), sizes.sum(axis=2).mean(axis=1)[:, None, None]
    for _ in range(CENTRALITY_STEPS):
        vectors = sizes @ vectors + shift * vectors / 2  # the shift keeps it from oscillating
        vectors /= vectors.mean(axis=1, keepdims=True)
    return vectors[:, :, 0]


def _atlas_blocks(variables: list[str], atlas: Mapping[str, str]) -> dict[str, Floats]:
    """Mark the ordered pairs (p, p) within each of an atlas's networks, and between any two."""
    own = pd.Series([atlas.get(name) or None for name in variables], dtype=object)
    members = {name: (own == name).to_numpy() for name in own.dropna().unique()}
    if len(members) < 2:
        return {}
    blocks = {f"within_{name}": np.outer(at, at) for name, at in members.items()}
    blocks["between_networks"] = np.outer(own.notna(), own.notna()) & ~np.any([*blocks.values()], 0)
    pairs = ~np.eye(len(variables), dtype=bool)
    return {name: (at & pairs) * 1.0 for name, at in blocks.items() if (at & pairs).any()}


def network_measures(networks: Networks, atlas: Mapping[str, str]) -> pd.DataFrame:
    """Return strength, centrality and inertia; NaN for a variable that never varied."""
    design, names = networks.design, networks.design.layout.targets
    p, blocks, parts = len(names), _atlas_blocks(names, atlas), []
    for people in batches(np.arange(len(networks.values)), p * len(design.layout.columns)):
        sizes = design.grid(_expected_sizes(networks.values[people], networks.errors[people]))
        now, lagged = sizes[:, :, :p], sizes[:, :, p : 2 * p] * (1 - np.eye(p))
        inertia = networks.values[people, design.inertia]
        columns = {"mean_strength_lag0": now.sum(axis=(1, 2)) / (p * (p - 1))}
        each = {"strength": now.sum(axis=2), "centrality": _eigenvector_centrality(now)}
        if design.lagged:
            columns["mean_strength_lag1"] = lagged.sum(axis=(1, 2)) / (p * (p - 1))
            each |= {"in_strength": lagged.sum(axis=2), "out_strength": lagged.sum(axis=1)}
        columns["mean_inertia"] = inertia.mean(axis=1)
        for name, at in blocks.items():
            columns[f"mean_strength_{name}"] = (now * at).sum(axis=(1, 2)) / at.sum()
        varies = networks.sd[people, :p] > 0
        for measure, values in (each | {"inertia": inertia}).items():
            columns |= _by_variable(measure, names, np.where(varies, values, np.nan))
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def item_measures(sample: Sample) -> pd.DataFrame:
    """Return each variable's mean, SD, and root mean square of successive differences."""
    rows, empty = [], np.empty((0, len(sample.variables)))
    for runs in sample.runs:
        values = np.concatenate([empty, *runs])
        steps = np.concatenate([empty, *(np.diff(run, axis=0) for run in runs)])
        count, mean = (~np.isnan(values)).sum(axis=0), column_means(values)
        variance = np.nansum((values - mean) ** 2, axis=0) / np.maximum(count - 1, 1)
        found = np.array([mean, np.sqrt(variance), np.sqrt(column_means(steps**2))])
        rows.append(np.where([count > 0, count > 1, ~np.isnan(steps).all(axis=0)], found, np.nan))
    columns: dict[str, Floats] = {}
    for name, values in zip(
        ("item_mean", "item_sd", "item_rmssd"), np.swapaxes(rows, 0, 1), strict=True
    ):
        columns |= _by_variable(name, sample.variables, values)
    return pd.DataFrame(columns)


def path_measures(
    paths: pd.DataFrame, ids: list[str], variables: list[str], lags: int, atlas: Mapping[str, str]
) -> pd.DataFrame:
    """Count each person's paths between two of the ``variables``; NaN for a failed fit."""
    p, position = len(variables), pd.Index(variables)
    fitted = pd.Index(ids).isin(paths["participant_id"]) | paths.empty
    paths = paths[(paths["source"] != paths["target"]) & paths["source"].isin(variables)]
    who = pd.Index(ids).get_indexer(paths["participant_id"])
    source, target = (position.get_indexer(paths[end]) for end in ("source", "target"))
    lag, level, weight = (paths[name].to_numpy() for name in ("lag", "level", "beta_std"))
    directed = (paths["direction"] == "supported").to_numpy()

    def count(chosen: np.ndarray) -> Floats:
        return np.bincount(who, chosen, len(ids)).astype(float)

    def by_end(end: np.ndarray, chosen: np.ndarray) -> Floats:
        return np.bincount(who * p + end, chosen, len(ids) * p).reshape(-1, p).astype(float)

    kinds = {f"lag{k}": lag == k for k in range(lags + 1)}
    kinds |= {"positive": weight > 0, "negative": weight < 0, "directed": directed}
    kinds |= {name: level == name for name in ("group", "subgroup", "individual")}
    kinds |= {name: at[target, source] for name, at in _atlas_blocks(variables, atlas).items()}
    every = np.ones(len(paths))
    counts = {"n_paths": count(every)} | {f"n_paths_{k}": count(own) for k, own in kinds.items()}
    counts |= _by_variable("n_paths_at", variables, by_end(source, every) + by_end(target, every))
    counts |= _by_variable("n_paths_from", variables, by_end(source, directed))
    counts |= _by_variable("n_paths_to", variables, by_end(target, directed))
    possible = {k: p * (p - 1) / (1 if k else 2) for k in range(lags + 1)}
    densities = {"path_density": counts["n_paths"] / sum(possible.values())}
    densities |= {
        f"path_density_lag{k}": counts[f"n_paths_lag{k}"] / n for k, n in possible.items()
    }
    table = pd.DataFrame(densities | counts)
    table.loc[~fitted] = np.nan
    return table
