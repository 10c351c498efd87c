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
from scipy.special import betainc

from bids_sgimme.core.compiled import Flags, Floats, kernel
from bids_sgimme.core.excess_mass import excess_mass
from bids_sgimme.gimme.inputs.layout import Layout

DRAWS = 499
#: Drawing stops once this many draws have reached the observed statistic (Besag and Clifford).
ENOUGH = 50
MAX_COMPONENTS = 5
#: Without the diagonal, the components of fewer people tend to fall into two clumps.
FEWEST_TESTED = 8
#: The published search's test makes its draws uncorrelated for up to so many people.
FEW = 20
#: A component is kept if its variance is at least this share of the first one's.
WEAKEST = 0.25
#: Density levels at which modes are compared, per standard deviation.
LEVELS = np.geomspace(0.08, 2.5, 16)
#: The share of α that is spent on the tails, and the fewest people who make a subgroup there.
FOR_TAILS, FEWEST = 0.2, 4
#: A gap there is measured to the next person and to the third next, in case one strays into it.
NEXT = (1, 3)


@dataclass(frozen=True)
class SubgroupTest:
    """Whether people fall into separate kinds."""

    #: The largest share of people that a second mode adds to the excess mass of one.
    statistic: float
    #: Of that, or of a small group apart in a tail, if there is no gap between people.
    p_value: float
    supported: bool
    n_components: int
    #: "noise" or "spikes" if people are divided by that fault of their data. Such a gap makes no
    #: subgroups, and the other fields are those of the test without it.
    cause: str | None = None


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


def leading_components(
    features: Floats, most: int = MAX_COMPONENTS, weakest: float = WEAKEST
) -> Floats:
    """Return people's scores on what they have in common with others, shape (N, components).

    The Gram matrix's diagonal is set aside, since it holds each person's own paths and noise.
    """
    count = len(features)
    if count < FEWEST_TESTED:
        return np.empty((count, 0))
    centred = features - features.mean(axis=0)
    # Centring takes a share 1/N of a person's own variance. Left in, it would make all components
    # alike, and so set a few people with many features at the corners of a simplex.
    own = np.einsum("ij,ij->i", centred, centred) * count / (count - 1)
    wanted = min(most, count - 2)

    def gram(vectors: Floats) -> Floats:
        vectors = vectors - vectors.mean(axis=0)
        product = centred @ (centred.T @ vectors) - (own * vectors.T).T
        return product - product.mean(axis=0)

    if not own.any():
        return np.empty((count, 0))
    if count <= 300:
        values, vectors = eigh(gram(np.eye(count)), subset_by_index=(count - wanted, count - 1))
    else:
        operator = LinearOperator((count, count), gram, dtype=float)
        values, vectors = eigsh(operator, wanted, which="LA", v0=own, tol=1e-8)
    kept = values > max(weakest * values[-1], 1e-9 * own.sum())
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


def projected_masses(clouds: Floats) -> tuple[Floats, Floats]:
    """Return the projections of a stack (draws, components, N), and their excess masses."""
    projections = np.empty_like(clouds)
    _split_projections(clouds, projections)
    masses = excess_mass(projections.reshape(-1, clouds.shape[2]), LEVELS)
    return projections, masses.reshape(len(clouds), -1)


def _best_cut(places: Floats) -> Flags:
    """Divide points on a line where that leaves the least sum of squares."""
    ordered, below = np.sort(places - places.mean()), np.arange(1, len(places))
    gains = np.cumsum(ordered)[:-1] ** 2 / (below * below[::-1])
    return np.asarray(places - places.mean() > ordered[gains.argmax()])


def tail_test(places: Floats) -> tuple[float, Flags]:
    """Test whether the outermost people of either end lie close together, beyond a gap.

    With one mode, density falls outwards. So if the outermost k span a share r of the way to the
    j-th next person, the chance of that is at most I_r(k − 1, j), the incomplete beta function.
    Bonferroni's weights sum to 1. Return the p value, and those people.
    """
    k, j = np.arange(FEWEST, len(places) // 3 + 1), np.array(NEXT)[:, None]
    if len(k) == 0:
        return 1.0, _best_cut(places)
    ends = np.sort([places, -places])
    own, to_next = (ends[:, at] - ends[:, :1, None] for at in (k - 1 + 0 * j, k - 1 + j))
    shares = np.divide(own, to_next, out=np.ones_like(own), where=to_next > 0)
    p_values = betainc(k - 1, j, shares).min(axis=1) * 2 * len(j) * k * (k - 1) / (FEWEST - 1)
    end, at = np.unravel_index(p_values.argmin(), p_values.shape)
    return min(float(p_values.min()), 1.0), (1 - 2 * end) * places <= ends[end, k[at] - 1]


def _box_p_value(scores: Floats, observed: float, seed: int, uncorrelated: bool) -> float:
    """Set the excess mass against that of uniform boxes with the same variances.

    Components are exactly ``uncorrelated``. Unless the boxes are made so too, the test is liberal
    wherever several components are about equally strong.
    """
    batches = np.array_split(np.arange(DRAWS), 20)  # which bounds the memory
    spread, reached, drawn = scores.std(axis=0)[:, None], 0, 0
    for batch, rng in zip(batches, np.random.default_rng(seed).spawn(len(batches)), strict=True):
        boxes = rng.random((len(batch), *scores.T.shape))
        if uncorrelated:
            centred = boxes - boxes.mean(axis=2, keepdims=True)
            boxes = np.ascontiguousarray(np.linalg.qr(centred.swapaxes(1, 2))[0].swapaxes(1, 2))
        null = projected_masses(spread * boxes)[1].max(axis=1)
        reached, drawn = reached + int((null >= observed).sum()), drawn + len(batch)
        if reached >= ENOUGH:
            break
    return (1 + reached) / (1 + drawn)


def find_gap(
    components: Floats, alpha: float, seed: int | None, uncorrelated: bool = True
) -> tuple[SubgroupTest, Flags]:
    """Test for a gap in the leading components; also return who is on one side of the widest.

    Without a seed nothing is drawn, and only the tails are tested.
    """
    variances = components.var(axis=0)[:MAX_COMPONENTS]
    scores = components[:, : (variances > WEAKEST * variances.max(initial=0)).sum()]
    if scores.shape[1] == 0:
        return SubgroupTest(0.0, 1.0, False, 0), np.zeros(len(scores), bool)
    projections, masses = projected_masses(np.ascontiguousarray(scores.T)[None])
    observed, side = float(masses.max()), _best_cut(projections[0, masses.argmax()])
    middle = alpha
    if seed is not None:
        middle = _box_p_value(scores, observed, seed, uncorrelated) / (1 - FOR_TAILS)
    tail, outermost = tail_test(scores[:, 0])
    tail = max(tail / FOR_TAILS, 1 / (1 + DRAWS) / (1 - FOR_TAILS))
    p_value = min(middle, tail, 1.0)
    test = SubgroupTest(observed, p_value, p_value <= alpha * (1 + 1e-9), scores.shape[1])
    return test, outermost if tail < middle else side


def check_subgroups(
    correlation: Floats, n: Floats, alpha: float, seed: int, layout: Layout
) -> SubgroupTest:
    """Test whether the people with these correlations, from ``n`` pairs each, have subgroups."""
    components = leading_components(person_features(correlation, n, layout))
    return find_gap(components, alpha, seed, uncorrelated=len(n) <= FEW)[0]
