"""How alike people are under the group model (step 3)."""

import numpy as np

from bids_sgimme.compiled import Codes, Floats, Ints
from bids_sgimme.gimme.cohort import Cohort
from bids_sgimme.gimme.kernel.assess import CANDIDATES, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT
from bids_sgimme.gimme.thresholds import chi2_above, z_above


def signed_features(cohort: Cohort, alpha: float) -> tuple[Ints, Codes]:
    """Return the people who converged and, for each, the sign of every significant path."""
    people = cohort.assess(cohort.everyone, CANDIDATES | WEIGHTS)
    count, _, width = cohort.level.shape
    scores = cohort.scores
    wanted = scores.mi > chi2_above(alpha / (count * width * (width - 1) / 2))
    held = np.abs(scores.beta) > z_above(alpha / count / 2) * scores.se
    signs = np.where(cohort.level == ABSENT, wanted * scores.epc, held * scores.beta)
    return people, np.sign(signs[people]).astype(np.int8).reshape(len(people), scores.mi[0].size)


def count_shared(features: Codes) -> Floats:
    """Count each pair's equal, non-zero features, less the smallest count; zero diagonal."""
    marks = np.concatenate([features > 0, features < 0], axis=1)
    # Single precision counts exactly up to 2 ** 24.
    marks = marks[:, marks.any(axis=0)].astype(np.float32)
    similarity: Floats = (marks @ marks.T).astype(np.float64)
    similarity -= similarity.min(initial=np.inf)
    np.fill_diagonal(similarity, 0.0)
    return similarity
