"""Networks as igraph graphs."""

from typing import Any

import pandas as pd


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
