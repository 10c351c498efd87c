"""Subgroups of more people than a person × person matrix can serve.

A random sample is clustered exactly. Everyone else joins the community that they add the most
modularity to, which takes time in proportion to their number.
"""

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints

#: Exact clustering takes the cube of the number of people in time, and its square in memory.
MOST_EXACT = 1500


def clustered_exactly(count: int, seed: int) -> Ints:
    """Return the positions of the people to cluster: everyone, or a sample."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:MOST_EXACT])


def join(profiles: Floats, chosen: Ints, labels: Ints, floor: float) -> Ints:
    """Return everyone's community, given the ``labels`` of the ``chosen``.

    Two people's similarity is the product of their ``profiles``, less ``floor``.
    """
    members = labels == np.arange(1, labels.max() + 1)[:, None]
    totals = members.astype(float) @ profiles[chosen]
    links = profiles @ totals.T - floor * members.sum(axis=1)
    strengths = links[chosen].sum(axis=0)
    expected = np.outer(links.sum(axis=1), strengths / max(strengths.sum(), 1e-300))
    found: Ints = (links - expected).argmax(axis=1) + 1
    found[chosen] = labels
    return found
