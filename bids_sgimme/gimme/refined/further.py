"""Paths of filtered series from exogenous inputs, and from lags beyond the first.

Those columns have no place in the likelihood on a band. Each is tested afterwards in its target's
regression, stepwise, on the series as they are.
"""

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.gimme.refined.dynamic import MAX_ROUNDS
from bids_sgimme.gimme.refined.pooling import Criteria, null_spread, z_values
from bids_sgimme.gimme.refined.regressions import partial_correlations
from bids_sgimme.gimme.refined.subgroups import Subgroups


def _step(held: Flags, passing: Flags, size: Floats) -> Flags:
    """Drop each target's weakest held path that fails, or else add its strongest that passes."""
    failing, wanted = held & ~passing, passing & ~held
    weakest = np.where(failing, size, np.inf).argmin(axis=-1, keepdims=True)
    strongest = np.where(wanted, size, -np.inf).argmax(axis=-1, keepdims=True)
    columns = np.arange(held.shape[-1])
    dropping = failing.any(axis=-1, keepdims=True)
    return np.where(dropping, held & (columns != weakest), held | wanted & (columns == strongest))


def further_paths(
    correlations: Floats,
    n: Floats,
    given: Flags,
    allowed: Flags,
    subgroups: Subgroups,
    criteria: Criteria,
    node: Ints,
) -> tuple[Flags, Flags]:
    """Choose among the ``allowed`` cells (p, D), holding each person's ``given`` (N, p, D).

    Returns each subgroup's paths, and each person's own.
    """
    sets = [*subgroups.members, np.arange(len(n))]  # the last is everyone
    shared, own = np.zeros((len(sets), *allowed.shape), bool), np.zeros_like(given)
    final = shared[:-1]
    for _ in range(MAX_ROUNDS):
        partial = partial_correlations(correlations, given | own | final[subgroups.index])
        values, passing, size = partial[:, allowed], np.zeros_like(shared), np.zeros(shared.shape)
        for k, people in enumerate(sets):
            passing[k, allowed], size[k, allowed] = criteria.test_shared(
                values[people],
                n[people],
                subgroups.families[people],
                in_subgroup=len(people) < len(n),
            )
        before, shared = (final, own), _step(shared, passing, size)
        final = subgroups.reconciled(shared[:-1], shared[-1], node)
        if (final == before[0]).all():  # own paths wait for the shared ones
            passing = np.zeros_like(own)
            least = null_spread(values, n) ** 2 * criteria.critical
            passing[:, allowed] = z_values(values, n) ** 2 > least
            own = _step(own, passing & ~final[subgroups.index], np.abs(partial))
            if (own == before[1]).all():
                break
    return final, own
