"""Repeat a test in people who are matched on head motion, where the tested column goes with it.

Adjusting for mean displacement removes only a straight line, and artefacts are not linear in it.
People are matched exactly on coarsened motion (Iacus et al., 2012): each narrow band of motion
keeps the same number from every group.
"""

import numpy as np
import pandas as pd

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.covariates import Adjustment, groups_of
from bids_sgimme.comparison.design import design_of
from bids_sgimme.comparison.driver import Tester
from bids_sgimme.comparison.sandwich import estimate
from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError

#: The width of a band, in standard deviations of log motion.
BAND = 0.25
#: A score is cut into this many groups of equal size, which are matched.
SCORE_GROUPS = 3
COLUMNS = ["motion", "motion_p", "n_people", "p", "n_fdr", "r"]


def matched_people(motion: Floats, groups: Ints) -> Flags:
    """Keep in each band of motion as many of each group as the rarest has, nearest its middle."""
    scaled = np.log(motion) if motion.min() > 0 else motion
    scaled = scaled / (BAND * scaled.std())
    table = pd.DataFrame({"band": np.floor(scaled), "group": groups})
    table["distance"] = np.abs(scaled % 1 - 0.5)
    quota = pd.crosstab(table["band"], table["group"]).min(axis=1)
    rank = table.groupby(["band", "group"])["distance"].rank(method="first")
    return np.asarray(rank <= table["band"].map(quota))


def _redesign(design: Design, people: pd.DataFrame, without: str | None = None) -> Design:
    """Design the same test in some of a design's people, perhaps without one covariate."""
    contrast, roles = design.contrasts[0], {role: name for name, role in design.covariates.items()}
    family = pd.Series(contrast.families, design.table.index)[people.index]
    scans = design.scans[contrast.people][design.table.index.isin(people.index)]
    adjustment = Adjustment(
        site=roles.get("site"),
        motion=None,
        length=None,
        family=" family",
        measured=[name for name in design.covariates if name != without],
        continuous=[contrast.term.score] if contrast.term.score else [],
    )
    table = people.assign(**{" family": family}).set_axis(scans)
    return design_of(table, design.question, adjustment)


def matched_test(
    design: Design, connections: pd.DataFrame, effects: "pd.Series[float]", tester: Tester
) -> pd.DataFrame:
    """Return a row on the test of ``connections`` in matched people, or none if that is needless.

    ``effects`` are those that the whole sample gave.
    """
    name = next((name for name, role in design.covariates.items() if role == "motion"), None)
    term, none = design.contrasts[0].term, pd.DataFrame(columns=COLUMNS)
    if name is None or term.kind != "level":
        return none
    motion = design.table[name].astype(float)
    ranks = motion.rank().to_numpy()[:, None]
    p = [estimate(c, ranks).table["p"][0] for c in _redesign(design, design.table, name).contrasts]
    if not (motion_p := min(np.min(p) * len(p), 1)) <= tester.alpha:
        return none
    people = design.table[motion.notna()]
    tested = people[design.question.column]
    groups = pd.qcut(tested, SCORE_GROUPS, duplicates="drop") if term.score else tested
    people = people[matched_people(motion.dropna().to_numpy(), groups_of(groups)[0])]
    row = {"motion": name, "motion_p": motion_p, "n_people": len(people)}
    try:
        found = tester.test(_redesign(design, people), {"": connections})[""]
    except DataError:  # too few people move alike
        return pd.DataFrame([row], columns=COLUMNS)
    row |= {"p": found.omnibus_p, "n_fdr": (found.table["q"] <= tester.alpha).sum()}
    row["r"] = found.table["effect"].corr(effects) if len(effects) > 2 else np.nan
    return pd.DataFrame([row], columns=COLUMNS)
