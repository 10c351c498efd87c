"""The report's chapter on how much of a simulation was recovered."""

import pandas as pd

from bids_sgimme.gimme.plots.drawing import Drawing
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Picture, Verdict, listing

_HEADINGS = {
    "level": "Level",
    "n_planted": "Planted",
    "n_found": "Found",
    "n_arrows": "With their arrow",
    "n_false": "False",
    "n_wrong_arrows": "Wrong arrows",
}


def _shared(paths: pd.DataFrame, weight: str) -> pd.DataFrame:
    paths = paths.query("level != 'individual' and source != target")
    paths = paths.assign(directed=paths.get("direction", "supported") == "supported")
    edges = paths.groupby(["source", "target", "lag"], as_index=False)
    return edges.agg(weight=(weight, "mean"), directed=("directed", "max"))


def _pictures(saved: Saved) -> list[Picture]:
    if (networks := saved.sibling("gimme")) is None:
        return []
    drawing = Drawing(networks)
    planted, found = _shared(saved.table("planted"), "beta"), networks.table("paths")
    return [
        drawing.connections(name, caption, edges, measure=measure)
        for name, caption, edges, measure in (
            ("planted", "The planted group and subgroup paths.", planted, "Planted weight"),
            ("found", "Those that were found.", _shared(found, "beta_std"), "Standardised weight"),
        )
    ]


def chapters(saved: Saved) -> list[Chapter]:
    """Return the one chapter."""
    table, index = saved.table("recovery"), saved.summary["AdjustedRand"]
    total = table.sum()
    found, arrows = (total[name] / total["n_planted"] for name in ("n_found", "n_arrows"))
    verdict = Verdict(
        question="Were the planted networks recovered?",
        answer=f"{found:.0%} of the connections were found, and {arrows:.0%} with their arrow.",
        evidence=f"{total['n_planted']:,} planted over all people; {total['n_false']:,} false "
        f"connections and {total['n_wrong_arrows']:,} wrong arrows; adjusted Rand index of the "
        f"subgroups {index:.2f}",
    )
    return [
        Chapter(
            "Planted and found",
            text="These data were simulated, so the right answer is known.",
            pictures=_pictures(saved),
            listings=[listing("Connections, summed over people", table, _HEADINGS)],
            verdicts=[verdict],
        )
    ]
