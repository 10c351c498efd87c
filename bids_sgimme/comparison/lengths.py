"""Give groups or conditions the same usable length, where theirs differ too much to adjust for.

If all patients lose a quarter of their volumes and no control does, length is the diagnosis, and
no regression can tell the two apart. Censoring both groups alike can.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.covariates import groups_of, share_left
from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.series import Sample

LENGTH = "usable_length"
#: Adjusting for a length that leaves less of a contrast than this costs more than censoring.
MIN_SHARE_LEFT = 0.5
#: Were a loss up to this share counted, one person's spike would become a covariate of its own.
NEGLIGIBLE = 0.03


def _usable(runs: list[Floats]) -> Flags:
    return np.concatenate([np.zeros(0, bool), *(np.isfinite(run).any(axis=1) for run in runs)])


def usable_lengths(sample: Sample) -> "pd.Series[int]":
    """Count each person's time points that are not censored, overlooking a negligible loss."""
    masks = map(_usable, sample.runs)
    counts = [own.sum() if (~own).sum() > NEGLIGIBLE * len(own) else len(own) for own in masks]
    return pd.Series(counts, sample.ids, name=LENGTH)


def _censored_like(runs: list[Floats], usable: Flags) -> list[Floats]:
    """Censor runs, laid end to end, wherever another scan is censored or has ended."""
    kept, start = [], 0
    for run in runs:
        own = usable[start : start + len(run)]
        start += len(run)
        if own.any():
            kept.append(np.where(own[:, None], run[: len(own)], np.nan))
    return kept or [runs[0] * np.nan]


def groups_differ_in_length(design: Design, lengths: Floats) -> bool:
    """Say whether length stands in for the groups of a design that does not yet adjust for it."""
    for contrast in (own for own in design.contrasts if own.term.groups):
        own = contrast.rows @ lengths
        left = contrast.adjusted(own)
        varies = np.linalg.norm(left) > 1e-8 * np.linalg.norm(own)
        if varies and share_left(contrast.adjusted(contrast.tested), [left]) < MIN_SHARE_LEFT:
            return True
    return False


def censor_groups_alike(sample: Sample, design: Design, seed: int) -> Sample:
    """Censor the group with the shortest scans like the others, and the others like it.

    Each person takes on the censoring of one from the other side, at their own site if possible.
    """
    rng, runs = np.random.default_rng([seed, 2]), list(sample.runs)
    people, sites = design.contrasts[0].people, design.contrasts[0].sites
    groups = groups_of(design.table[design.question.column])[0]
    lengths = usable_lengths(sample).to_numpy()[people]
    short = groups == pd.Series(lengths).groupby(groups).mean().idxmin()
    for k, person in enumerate(people):
        others = short != short[k]
        nearby = others & (sites == sites[k])
        donor = rng.choice(people[nearby if nearby.any() else others])
        runs[person] = _censored_like(runs[person], _usable(sample.runs[donor]))
    return Sample(sample.ids, sample.variables, runs)


def conditions_differ_in_length(samples: Mapping[str, Sample]) -> bool:
    """Say whether the change in length stands in for the change of condition."""
    lengths = pd.DataFrame({name: usable_lengths(sample) for name, sample in samples.items()})
    changes = [(lengths[a] - lengths[b]).dropna().to_numpy(float) for a in lengths for b in lengths]
    return any(d.any() and share_left(np.ones(len(d)), [d]) < MIN_SHARE_LEFT for d in changes)


def censor_conditions_alike(samples: Mapping[str, Sample]) -> dict[str, Sample]:
    """Keep of each person the time points that are usable in all of their conditions."""
    common: dict[str, Flags] = {}
    for sample in samples.values():
        for person, runs in zip(sample.ids, sample.runs, strict=True):
            own = _usable(runs)
            so_far = common.get(person, own)
            common[person] = own[: len(so_far)] & so_far[: len(own)]
    return {
        name: Sample(
            ids=sample.ids,
            variables=sample.variables,
            runs=[
                _censored_like(r, common[i]) for i, r in zip(sample.ids, sample.runs, strict=True)
            ],
        )
        for name, sample in samples.items()
    }
