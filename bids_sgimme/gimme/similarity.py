"""How alike people are (step 3). Each gets a profile, and a similarity is a product of two."""

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import UsageError
from bids_sgimme.gimme.kernel.assess import CANDIDATES, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT, FORCED
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.thresholds import chi2_above, z_above

#: Features are marked at this level whatever ``alpha`` is, as in R.
ALPHA = 0.05


def path_profiles(cohort: Cohort, kind: str = "all") -> tuple[Ints, Floats]:
    """Return the people who converged and, for each, a 1 for every significant path and sign."""
    people = cohort.assess(cohort.everyone, CANDIDATES | WEIGHTS)
    count, scores, layout = len(cohort.everyone), cohort.scores, cohort.layout
    width = len(layout.columns)
    wanted = scores.mi > chi2_above(ALPHA / (count * width * (width - 1) / 2))
    held = np.abs(scores.beta) > z_above(ALPHA / count / 2) * scores.se
    signs = np.where(cohort.level == ABSENT, wanted * scores.epc, held * scores.beta)
    signs *= cohort.allowed | (layout.start == FORCED)
    if kind != "all":
        signs *= (layout.lag > 0) == (kind == "lagged")
    signs = signs.reshape(count, -1)
    marks = np.concatenate([signs > 0, signs < 0], axis=1)[people]
    # Single precision counts exactly up to 2 ** 24.
    return people, marks[:, marks.any(axis=0)].astype(np.float32)


def correlation_profiles(correlation: Floats, p: int, lagged: bool) -> Floats:
    """Return the paper's baseline: Fisher-transformed correlations, centred and of length 1."""
    chosen = np.zeros(correlation.shape[1:], bool)
    chosen[np.triu_indices(p, 1)] = True
    chosen[:p, p : 2 * p] = lagged
    if chosen.sum() < 3:
        raise UsageError("Two regions have a single correlation. Choose another --similarity.")
    profiles = np.arctanh(correlation[:, chosen])
    profiles -= profiles.mean(axis=1, keepdims=True)
    return profiles / np.linalg.norm(profiles, axis=1, keepdims=True)
