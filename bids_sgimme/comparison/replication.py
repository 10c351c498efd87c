"""Test in new people what a discovery sample showed. Every test is one-sided, its way."""

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.inference import POWER
from bids_sgimme.comparison.sandwich import estimate
from bids_sgimme.core.statistics import fdr

KEYS = ["first", "second", "lag"]
ESTIMATES = ["effect", "ci_low", "ci_high", "d"]


def _with_verdicts(table: pd.DataFrame, alpha: float) -> pd.DataFrame:
    q = fdr(table["p"])
    return table.assign(q=q, replicated=q <= alpha)


def replicate_connections(
    connections: pd.DataFrame,
    paths: pd.DataFrame,
    discovery: pd.DataFrame,
    strengths: pd.DataFrame,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Test whether the connections of the shared ``paths`` have their sign in new people too.

    ``discovery`` and ``strengths`` are the two samples' people × connections. A path that has no
    strength, as a lagged one has none in BOLD, is left out.
    """
    shared = set(zip(paths["source"], paths["target"], paths["lag"], strict=True))
    chosen = [
        (first, second, lag) in shared or (lag == 0 and (second, first, 0) in shared)
        for first, second, lag in connections.itertuples(index=False)
    ]
    before, new = discovery.loc[:, chosen].mean().to_numpy(), strengths.loc[:, chosen]
    mean, se, df = new.mean().to_numpy(), new.sem().to_numpy(), len(new) - 1
    margin = scipy.stats.t.isf(alpha / 2, df) * se
    table = connections[chosen].assign(
        discovery=before,
        effect=mean,
        ci_low=mean - margin,
        ci_high=mean + margin,
        p=scipy.stats.t.sf(np.sign(before) * mean / np.where(se > 0, se, np.nan), df),
    )
    return _with_verdicts(table, alpha)


def replicate_effects(
    design: Design, strengths: pd.DataFrame, discovery: pd.DataFrame, alpha: float = 0.05
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Test the discovery's findings one by one, and each of its contrasts as a whole.

    ``discovery`` is its table of connections, in the order of the columns of ``strengths``. The
    whole is one number a person: their strengths, weighted by the discovery's t / se. Returns the
    two tables, for the contrasts that both samples have.
    """
    findings, patterns = [], []
    for contrast in design.contrasts:
        before = discovery[discovery["contrast"] == contrast.label].reset_index(drop=True)
        if before.empty:
            continue
        values = strengths.to_numpy()
        new = estimate(contrast, values, alpha).table
        table = before[[*KEYS, "contrast"]].assign(discovery=before["effect"]).join(new[ESTIMATES])
        table["p"] = scipy.stats.t.sf(np.sign(before["effect"]) * new["t"], new["df"])
        findings.append(table[before["q"] <= alpha])
        weights = (before["t"] / before["se"]).fillna(0).to_numpy()
        whole = estimate(contrast, values @ weights[:, None], alpha).table.iloc[0]
        needed = scipy.stats.t.ppf([1 - alpha, POWER], whole["df"]).sum()
        patterns.append(
            {
                "contrast": contrast.label,
                "n_people": len(contrast.people),
                "r": before["effect"].corr(new["effect"]) if len(new) > 2 else np.nan,
                "d": whole["d"],
                "p": scipy.stats.t.sf(whole["t"], whole["df"]),
                "detectable_d": needed * whole["d"] / whole["t"],
            }
        )
    if not patterns:
        return pd.DataFrame(), pd.DataFrame()
    return (
        _with_verdicts(pd.concat(findings, ignore_index=True), alpha),
        _with_verdicts(pd.DataFrame(patterns), alpha),
    )
