"""Multiple solutions (Beltz and Molenaar 2016): follow every choice between tied paths."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Codes, Flags, Ints
from bids_sgimme.gimme.analysis import Analysis
from bids_sgimme.gimme.kernel.model import ABSENT, INDIVIDUAL
from bids_sgimme.gimme.published import start_search
from bids_sgimme.gimme.results.tables import fit_columns, path_table
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.individual import STATUSES, IndividualSearch
from bids_sgimme.gimme.search.thresholds import Ties

#: The most combinations of choices that are followed in the group's search, and in a person's.
MAX_PASSES = 32
FIT = ["chisq", "df", "rmsea", "srmr", "nnfi", "cfi", "aic", "bic"]


class Solutions(NamedTuple):
    """Every distinct solution of every person."""

    #: ``participant_id``, ``solution``, ``group_solution``, ``status``, fit, and ``differences``:
    #: the paths that not all of the person's solutions have
    summary: pd.DataFrame
    paths: pd.DataFrame  #: as ``paths_``, with ``solution``
    complete: bool  #: False if there were more ties than could be followed


class _Search:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.complete = analysis, True

    def groups(self) -> Iterator[Cohort]:
        """Yield the finished search from each distinct group model."""
        ties, seen = Ties(self.analysis.data.settings.tie_tolerance), set()
        for _ in range(MAX_PASSES):
            stages = start_search(self.analysis.data)
            stages.search_group(ties)
            if (key := stages.cohort.level[0].tobytes()) not in seen:
                seen.add(key)
                if stages.settings.finds_subgroups:
                    stages.cluster()
                stages.finish(self.analysis.divided)
                yield stages.cohort
            if not ties.advance():
                return
        self.complete = False

    def people(self, cohort: Cohort) -> Iterator[tuple[Flags, Ints]]:
        """Put the cohort through everyone's choices; yield who made a new one, and the statuses."""
        settings, shared = self.analysis.data.settings, cohort.level * (cohort.level != INDIVIDUAL)
        ties = [Ties(settings.tie_tolerance) for _ in cohort.everyone]
        active = np.ones(len(ties), bool)
        for _ in range(MAX_PASSES):
            cohort.set_levels(shared)
            yield active, IndividualSearch(cohort, settings, ties).run()
            active = active & [own.advance() for own in ties]
            if not active.any():
                return
        self.complete = False


def find_solutions(analysis: Analysis) -> Solutions:
    """Search again, taking each of the tied paths in turn. Solution 1 takes the first each time."""
    ids, layout, search = analysis.data.sample.ids, analysis.data.layout, _Search(analysis)
    held: list[dict[bytes, Codes]] = [{} for _ in ids]
    summaries, paths = [], []
    for number, cohort in enumerate(search.groups(), 1):
        for active, status in search.people(cohort):
            numbers = np.zeros(len(ids), np.int64)
            for k in np.flatnonzero(active):
                free = cohort.level[k] != ABSENT
                if held[k].setdefault(free.tobytes(), free) is free:
                    numbers[k] = len(held[k])
            fit = fit_columns(cohort, analysis.data.moments)
            about = {"participant_id": ids, "solution": numbers, "group_solution": number}
            about |= {"status": np.array(STATUSES)[status], **{name: fit[name] for name in FIT}}
            summaries.append(pd.DataFrame(about)[numbers > 0])
            table = path_table(cohort, analysis.data.moments, ids)
            table.insert(1, "solution", numbers[pd.Index(ids).get_indexer(table["participant_id"])])
            paths.append(table[table["solution"] > 0])
    summary = pd.concat(summaries).rename_axis("person").sort_values(["person", "solution"])
    summary["differences"] = [
        "; ".join(layout.spell(*cell) for cell in np.argwhere(free > np.min([*own.values()], 0)))
        or None
        for own in held
        for free in own.values()
    ]
    ordered = pd.concat(paths).sort_values(["participant_id", "solution"], kind="stable")
    return Solutions(
        summary.reset_index(drop=True), ordered.reset_index(drop=True), search.complete
    )
