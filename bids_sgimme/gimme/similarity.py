"""How alike people are under the group model (step 3)."""

import numpy as np

from bids_sgimme.compiled import Codes, Floats, Ints
from bids_sgimme.gimme.cohort import Cohort
from bids_sgimme.gimme.kernel.assess import CANDIDATES, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT, FORCED
from bids_sgimme.gimme.thresholds import chi2_above, z_above

#: Features are marked at this level whatever ``alpha`` is, as in R.
ALPHA = 0.05


def signed_features(cohort: Cohort, kind: str = "all") -> tuple[Ints, Codes]:
    """Return the people who converged and, for each, the sign of every significant path."""
    people = cohort.assess(cohort.everyone, CANDIDATES | WEIGHTS)
    count, scores, layout = len(cohort.everyone), cohort.scores, cohort.layout
    width = len(layout.columns)
    wanted = scores.mi > chi2_above(ALPHA / (count * width * (width - 1) / 2))
    held = np.abs(scores.beta) > z_above(ALPHA / count / 2) * scores.se
    signs = np.where(cohort.level == ABSENT, wanted * scores.epc, held * scores.beta)
    signs *= cohort.allowed | (layout.start == FORCED)
    if kind != "all":
        signs *= (layout.lag > 0) == (kind == "lagged")
    return people, np.sign(signs[people]).astype(np.int8).reshape(len(people), scores.mi[0].size)


def count_shared(features: Codes) -> Floats:
    """Count each pair's equal, non-zero features."""
    marks = np.concatenate([features > 0, features < 0], axis=1)
    # Single precision counts exactly up to 2 ** 24.
    marks = marks[:, marks.any(axis=0)].astype(np.float32)
    return (marks @ marks.T).astype(np.float64)
