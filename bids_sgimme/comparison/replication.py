"""Test in new people what a discovery sample showed. Every test is one-sided, its way."""

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.inference import POWER
from bids_sgimme.comparison.sandwich import COLUMNS, estimate
from bids_sgimme.core.statistics import fdr

KEYS = ["first", "second", "lag"]
ESTIMATES = ["effect", "ci_low", "ci_high", "d"]


def _one_sided(new: pd.DataFrame, discovery: "pd.Series[float]") -> "pd.Series[float]":
    return pd.Series(scipy.special.stdtr(new["df"], -np.sign(discovery) * new["t"]), new.index)


def with_verdicts(table: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Add q, and whether each effect recurs or is reversed, which takes a two-sided test."""
    p = table["p"].to_numpy(float)
    q, two_sided = fdr(p), fdr(2 * np.minimum(p, 1 - p))
    return table.assign(q=q, replicated=q <= alpha, reversed=(p > 0.5) & (two_sided <= alpha))


def replicate_connections(
    design: Design | None,
    strengths: pd.DataFrame,
    discovery: pd.DataFrame,
    paths: pd.DataFrame,
    alpha: float,
) -> pd.DataFrame:
    """Test whether the connection of each shared path has its sign in new people too.

    ``design`` tests the mean of ``strengths``, or is None for too few people. ``discovery`` has
    their ``KEYS`` and their ``discovery`` mean. A path that has no strength, as a lagged one has
    none in BOLD, has no p.
    """
    new = pd.DataFrame({"effect": strengths.mean().to_numpy()}).reindex(columns=COLUMNS)
    if design is not None:
        new = estimate(design.contrasts[0], strengths.to_numpy(), alpha).table
    table = discovery.join(new[ESTIMATES[:-1]]).assign(p=_one_sided(new, discovery["discovery"]))
    turned = table[table["lag"] == 0].rename(columns={"first": "second", "second": "first"})
    paths = paths[paths["source"] != paths["target"]].set_axis(KEYS, axis=1)
    return with_verdicts(paths.merge(pd.concat([table, turned]), how="left"), alpha)


def found_contrasts(discovery: pd.DataFrame, omnibus_p: float, alpha: float) -> list[str]:
    """Name the contrasts that a discovery found, given its table of connections.

    Where the test of the whole was significant, those are the contrasts with a connection that
    survived correction or, if none has, the one with the largest sum of t².
    """
    if not omnibus_p <= alpha:
        return []
    clearest = (discovery["t"] ** 2).groupby(discovery["contrast"]).sum().idxmax()
    return discovery["contrast"][discovery["q"] <= alpha].unique().tolist() or [clearest]


def replicate_effects(
    design: Design, strengths: pd.DataFrame, discovery: pd.DataFrame, found: list[str], alpha: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Test the discovery's findings one by one, and each of its contrasts as a whole.

    ``discovery`` is its table of connections, in the order of the columns of ``strengths``. The
    whole is one number a person: their strengths, weighted by the discovery's t / se. A contrast
    that is not among those ``found`` has no p. Returns the two tables, for the contrasts that both
    samples have.
    """
    findings, patterns = [], []
    for contrast in design.contrasts:
        before = discovery[discovery["contrast"] == contrast.label].reset_index(drop=True)
        if before.empty:
            continue
        new, is_found = (
            estimate(contrast, strengths.to_numpy(), alpha).table,
            contrast.label in found,
        )
        table = before[[*KEYS, "contrast"]].assign(discovery=before["effect"]).join(new[ESTIMATES])
        table["p"] = _one_sided(new, before["effect"])
        findings.append(table[(before["q"] <= alpha) & is_found])
        weights = (before["t"] / before["se"]).fillna(0).to_numpy()
        scores = strengths.fillna(strengths.mean()).fillna(0).to_numpy() @ weights[:, None]
        whole = estimate(contrast, scores, alpha).table.iloc[0]
        needed = scipy.special.stdtrit(whole["df"], [1 - alpha, POWER]).sum()
        patterns.append(
            {
                "contrast": contrast.label,
                "discovered": is_found,
                "n_people": len(contrast.people),
                "r": before["effect"].corr(new["effect"]) if len(new) > 2 else np.nan,
                "d": whole["d"],
                "p": scipy.special.stdtr(whole["df"], -whole["t"]) if is_found else np.nan,
                "detectable_d": needed * whole["d"] / whole["t"],
            }
        )
    if not patterns:
        return pd.DataFrame(), pd.DataFrame()
    return (
        with_verdicts(pd.concat(findings, ignore_index=True), alpha),
        with_verdicts(pd.DataFrame(patterns), alpha),
    )
