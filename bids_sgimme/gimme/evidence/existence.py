"""The guard on subgroups: it tells a gap between people from a mere spread.

Clustering divides any cloud of points. This test asks instead whether, in some direction
among the few in which people covary most, they fall into two modes. Its null is the flattest
cloud that has no gap, so differences in degree are not taken for differences in kind. A second
mode of only a tenth of the people adds little mass, so the tails are searched for one apart.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh

from bids_sgimme.compiled import Floats, kernel
from bids_sgimme.excess_mass import excess_mass
from bids_sgimme.gimme.inputs.layout import Layout

DRAWS = 499
MAX_COMPONENTS = 5
#: A component is kept if its variance is at least this share of the first one's.
WEAKEST = 0.25
#: Density levels at which modes are compared, per standard deviation.
LEVELS = np.geomspace(0.08, 2.5, 16)
#: The share of α that is spent on the tails, and the fewest people who make a subgroup there.
FOR_TAILS, FEWEST = 0.2, 4


@dataclass(frozen=True)
class SubgroupTest:
    """Whether people fall into separate kinds."""

    #: The largest share of people that a second mode adds to the excess mass of one.
    statistic: float
    #: Of that, or of a small group apart in a tail, if there is no gap between people.
    p_value: float
    supported: bool
    n_components: int


def person_features(correlation: Floats, n: Floats, layout: Layout) -> Floats:
    """Describe each person by all conditional dependences, so that no threshold makes a gap.

    These are the partial correlations of the current values, and their like for the lagged
    ones. Autoregressions are left out: their estimates depend most on the length of the scan.
    """
    count, width, _ = correlation.shape
    p, source = len(layout.targets), layout.node[:width]
    chosen = source != np.arange(p)[:, None]
    chosen[:, :p] = np.triu(chosen[:, :p])
    # The same for everyone, and negligible unless series are short for their number.
    ridge = 0.1 * (width / np.quantile(n, 0.1)) ** 4
    features = np.empty((count, chosen.sum()))
    for part in np.array_split(np.arange(count), count // 100 + 1):
        precision = np.linalg.inv(correlation[part] + np.clip(ridge, 1e-8, 0.1) * np.eye(width))
        scale = 1 / np.sqrt(np.einsum("kii->ki", precision)[:, :p])
        of_source = np.where(source < p, scale[:, np.minimum(source, p - 1)], 1.0)
        features[part] = (precision[:, :p] * scale[:, :, None] * of_source[:, None])[:, chosen]
    return features


def leading_components(features: Floats) -> Floats:
    """Return people's scores on what they have in common with others, shape (N, components).

    The Gram matrix's diagonal is set aside, since it holds each person's own paths and noise.
    """
    count = len(features)
    centred = features - features.mean(axis=0)
    own = np.einsum("ij,ij->i", centred, centred)
    wanted = min(MAX_COMPONENTS, count - 2)

    def gram(vectors: Floats) -> Floats:
        vectors = vectors - vectors.mean(axis=0)
        product = centred @ (centred.T @ vectors) - (own * vectors.T).T
        return product - product.mean(axis=0)

    if count <= 300:
        values, vectors = eigh(gram(np.eye(count)), subset_by_index=(count - wanted, count - 1))
    else:
        operator = LinearOperator((count, count), gram, dtype=float)
        values, vectors = eigsh(operator, wanted, which="LA", v0=own, tol=1e-8)
    kept = values > max(WEAKEST * values[-1], 1e-9 * own.sum())
    return np.ascontiguousarray((vectors[:, kept] * np.sqrt(values[kept]))[:, ::-1])


@kernel
def _split_projections(clouds: Floats, out: Floats) -> None:
    """Split each cloud (components, N) by 2-means from each axis; project it across each split."""
    _, size, count = clouds.shape
    direction, side = np.empty(size), np.empty(count)
    for draw, cloud in enumerate(clouds):
        for start in range(size):
            points, cut = out[draw, start], 0.0
            for k in range(count):
                points[k] = cloud[start, k]
                cut += points[k] / count
            for _ in range(5):
                above = 0.0
                for k in range(count):
                    side[k] = 1.0 if points[k] > cut else 0.0
                    above += side[k]
                if not 0.0 < above < count:
                    break
                cut = 0.0
                for a in range(size):
                    upper = total = 0.0
                    for k in range(count):
                        upper += side[k] * cloud[a, k]
                        total += cloud[a, k]
                    upper, lower = upper / above, (total - upper) / (count - above)
                    direction[a] = upper - lower
                    cut += direction[a] * (upper + lower) / 2.0
                for k in range(count):
                    points[k] = 0.0
                for a in range(size):
                    for k in range(count):
                        points[k] += direction[a] * cloud[a, k]


def bimodality(clouds: Floats) -> Floats:
    """Return the test's statistic for each cloud of a stack (draws, components, N)."""
    projections = np.empty_like(clouds)
    _split_projections(clouds, projections)
    masses = excess_mass(projections.reshape(-1, clouds.shape[2]), LEVELS)
    return masses.reshape(len(clouds), -1).max(axis=1)


def tail_p_value(places: Floats) -> float:
    """Test whether the outermost people of either end lie close together, beyond a gap.

    With one mode, density falls outwards. So if the outermost k span a share r of the way to the
    next person, the chance of that is at most r ** (k − 1). Bonferroni's weights sum to 1.
    """
    k = np.arange(FEWEST, len(places) // 3 + 1)
    ends = np.sort([places, -places])
    own, to_next = ends[:, k - 1] - ends[:, :1], ends[:, k] - ends[:, :1]
    shares = np.divide(own, to_next, out=np.ones_like(own), where=to_next > 0)
    return float((shares ** (k - 1) * 2 * k * (k - 1) / (FEWEST - 1)).min(initial=1.0))


def check_subgroups(
    correlation: Floats, n: Floats, alpha: float, seed: int | None, layout: Layout
) -> SubgroupTest:
    """Test whether the people with these correlations, from ``n`` pairs each, have subgroups."""
    count, scores = len(n), np.empty((0, 0))
    if count > 3:
        scores = leading_components(person_features(correlation, n, layout))
    size = scores.shape[1]
    if size == 0:
        return SubgroupTest(0.0, 1.0, False, 0)
    observed = float(bimodality(np.ascontiguousarray(scores.T)[None])[0])
    batches = np.array_split(np.arange(DRAWS), 20)  # which bounds the memory
    spread, reached = scores.std(axis=0)[:, None], 0
    for batch, rng in zip(batches, np.random.default_rng(seed).spawn(len(batches)), strict=True):
        null = bimodality(spread * rng.random((len(batch), size, count)))
        reached += int((null >= observed).sum())
    step = 1 / (1 + DRAWS) / (1 - FOR_TAILS)
    p_value = min((1 + reached) * step, max(tail_p_value(scores[:, 0]) / FOR_TAILS, step), 1.0)
    return SubgroupTest(observed, p_value, p_value <= alpha * (1 + 1e-9), size)
