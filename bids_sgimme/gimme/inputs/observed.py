"""What the fits need of everyone's data, whichever columns the model has and cells it lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bids_sgimme.core.checks.codes import are_ratings
from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.limits import MAX_PEOPLE_TIMES_REGIONS_SQUARED
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.series import Sample
from bids_sgimme.core.short_runs import join_short_runs
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.choice import choose_search
from bids_sgimme.gimme.inputs.gaps import Gaps, measure_gaps
from bids_sgimme.gimme.inputs.layout import Layout, build_layout
from bids_sgimme.gimme.inputs.moments import Moments, compute_moments, measure_pairs
from bids_sgimme.gimme.inputs.rows import (
    COPY,
    MIN_TOGETHER,
    centred,
    copy_reason,
    infinite_value,
    problem_of,
    too_short,
    usable_rows,
)
from bids_sgimme.gimme.model.correlations import MIN_ROWS, Correlations
from bids_sgimme.gimme.model.design import Design
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.settings.model import Modelling

#: Full-information ML has a parameter for each pair of lagged or exogenous columns.
MAX_FIML_COLUMNS = 30
POOLED = "all"


@dataclass(frozen=True)
class Observed:
    """The data of N people under one layout."""

    layout: Layout
    moments: Moments
    gaps: list[Gaps | None]  #: None for a person whose incomplete rows, if any, were dropped
    #: In the default, where ``moments.n_pairs`` is what all pairs, whole or not, are worth.
    correlations: Correlations | None = None

    def subset(self, people: Ints) -> "Observed":
        """Return the people at these positions."""
        gaps = [self.gaps[k] for k in people.tolist()]
        if self.correlations is None:
            return Observed(self.layout, self.moments.subset(people), gaps)
        own = self.correlations.subset(people)
        return Observed(
            self.layout, Moments(own.values, own.sd, self.moments.n_pairs[people]), gaps, own
        )

    def cohort(self, n: Floats, workers: Workers) -> Cohort:
        """Return everyone's starting models; ``n`` is the number of rows that tests assume."""
        moments = self.moments
        return Cohort(moments.correlation, n, workers, self.layout, moments.sd, self.gaps)


def missing_rule(settings: Modelling, layout: Layout) -> str:
    """Return 'auto', 'fiml' or 'drop'. R takes full-information ML for any gap."""
    if settings.missing != "auto":
        return settings.missing
    if len(layout.columns) - len(layout.targets) > MAX_FIML_COLUMNS:
        return "drop"
    return "fiml" if getattr(settings, "as_published", False) else "auto"


def keeps_partial_rows(runs: list[Floats], targets: Sequence[int], rule: str) -> bool:
    """Say whether a person is fitted by full-information ML."""
    for run in runs if rule != "drop" else []:
        missing = np.isnan(run)
        touched = missing.any(axis=1)
        if touched.any() and (rule == "fiml" or not missing[touched][:, targets].all()):
            return True
    return False


def _partial_people(sample: Sample, layout: Layout, rule: str, suspects: Ints) -> list[int]:
    targets = [sample.variables.index(name) for name in layout.targets]
    return [k for k in suspects.tolist() if keeps_partial_rows(sample.runs[k], targets, rule)]


def _check_size(sample: Sample, layout: Layout, partial: list[int]) -> None:
    p, width = layout.start.shape
    if len(sample.ids) * len(layout.columns) * width > 4 * MAX_PEOPLE_TIMES_REGIONS_SQUARED:
        raise DataError(
            f"{len(sample.ids):,} people with {len(layout.columns)} columns each are past the "
            "limit. Analyse fewer people, regions or lags.",
            Reason("too many people for so many variables and lags"),
        )
    if partial and len(layout.columns) - p > MAX_FIML_COLUMNS:
        raise UsageError(
            f"{sample.ids[partial[0]]} has missing values, and full-information ML takes at most "
            f"{MAX_FIML_COLUMNS} lagged or exogenous columns, not {len(layout.columns) - p}. "
            "Choose fewer regions, or drop the incomplete time points with --missing drop.",
            Reason("too many variables for full-information maximum likelihood"),
        )


def _screen(
    sample: Sample, layout: Layout, rule: str, workers: Workers
) -> tuple[Moments, dict[int, str], list[int], list[int]]:
    """Return the moments so far, the reasons to exclude, who is still due, and who has gaps."""
    count, width = len(sample.ids), len(layout.columns)
    plain = layout.is_paired
    if plain:
        moments, reasons = compute_moments(sample, workers)
        rows = [sum(map(len, runs)) - len(runs) for runs in sample.runs]
        suspects = np.flatnonzero(moments.n_pairs < rows)
    else:
        _check_size(sample, layout, [])
        shapes = (np.zeros((count, width, width)), np.ones((count, width)))
        moments, reasons = Moments(*shapes, np.zeros(count, np.int64)), {}
        suspects = np.arange(count)
    partial = _partial_people(sample, layout, rule, suspects)
    due, has_gaps = partial if plain else suspects.tolist(), set(partial)
    for k in due:
        reasons.pop(k, None)
        if problem := problem_of(sample.runs[k], sample.variables, layout, k in has_gaps):
            reasons[k] = problem
    due, partial = ([k for k in people if k not in reasons] for people in (due, partial))
    return moments, dict(sorted(reasons.items())), due, partial


def measure_rows(rows: Floats, moments: Moments, k: int) -> Gaps | None:
    """Fill person k's moments from centred rows, shape (n, D); return their gaps, if any."""
    moments.n_pairs[k] = len(rows)
    if not np.isnan(rows).any():
        measure_pairs(rows.copy(), moments.correlation[k], moments.sd[k])
        return None
    gaps = measure_gaps(rows)
    moments.correlation[k], moments.sd[k] = gaps.correlation, gaps.sd
    return gaps


def observe(
    sample: Sample, layout: Layout, rule: str, workers: Workers
) -> tuple[Observed, dict[int, str]]:
    """Return everyone's data, and the reason for each person who cannot be modelled."""
    moments, reasons, due, partial = _screen(sample, layout, rule, workers)
    _check_size(sample, layout, partial)
    gaps: list[Gaps | None] = [None] * len(sample.ids)
    has_gaps = set(partial)

    def measure(people: Ints) -> None:
        for k in people.tolist():
            blocks = usable_rows(sample.runs[k], sample.variables, layout, k in has_gaps)
            gaps[k] = measure_rows(centred(blocks, len(layout.columns)), moments, k)

    workers.run(measure, np.array(due, np.int64))
    return Observed(layout, moments, gaps), reasons


def is_diary(sample: Sample) -> bool:
    """Say whether series are ratings, or have times of day and may have been so until mended."""
    return sample.times_of_day is not None or all(map(are_ratings, sample.runs))


def _copies(found: Correlations, layout: Layout, ratings: bool) -> dict[int, Reason]:
    """Name, by person, two columns that are the same. A few people's ratings can be by chance."""
    same = np.triu((found.values > COPY) | (found.values < -COPY), 1)
    same[found.n_whole < MIN_TOGETHER] = False
    if ratings:
        same &= same.sum(axis=0) > max(len(same) / 2, 1)
    return {
        k: copy_reason(*(layout.columns[j] for j in np.argwhere(same[k])[0]))
        for k in np.flatnonzero(same.any(axis=(1, 2))).tolist()
    }


def observe_everyone(
    sample: Sample, layout: Layout, ratings: bool, whole_rows: bool = False
) -> tuple[Observed, dict[int, str]]:
    """Do as ``observe`` does, for the default, which takes short series and constant variables."""
    _check_size(sample, layout, [])
    checked = (infinite_value(runs, sample.variables) for runs in sample.runs)
    reasons: dict[int, str] = {k: reason for k, reason in enumerate(checked) if reason}
    finite = [[] if k in reasons else runs for k, runs in enumerate(sample.runs)]
    found = Design(layout, lagged=True, whole_rows=whole_rows).correlate(
        replace(sample, runs=finite)
    )
    for k in np.flatnonzero(found.n_rows < MIN_ROWS).tolist():
        reasons.setdefault(k, too_short(int(found.n_rows[k]), sum(map(len, finite[k])), MIN_ROWS))
    for k in np.flatnonzero(~found.sd[:, : len(layout.targets)].any(axis=1)).tolist():
        reasons.setdefault(k, Reason("nothing varies", "no series varies. Leave the person out."))
    seen = found.seen.sum(axis=1) / np.maximum((found.seen > 0).sum(axis=1), 1)
    worth = np.maximum(np.rint(found.n_rows * seen**2), MIN_ROWS + 1).astype(np.int64)
    moments = Moments(found.values, found.sd, worth)
    reasons = _copies(found, layout, ratings) | reasons
    return Observed(layout, moments, [None] * len(found), found), dict(sorted(reasons.items()))


def pool(sample: Sample, observed: Observed, centre_runs: bool) -> tuple[Sample, Observed]:
    """Return everyone's rows as those of one person, 'all'."""
    runs, layout = [run for own in sample.runs for run in own], observed.layout
    partial, size = any(gaps is not None for gaps in observed.gaps), len(layout.columns)
    blocks = usable_rows(runs, sample.variables, layout, partial)
    moments = Moments(np.empty((1, size, size)), np.empty((1, size)), np.zeros(1, np.int64))
    gaps = measure_rows(centred(blocks if centre_runs else [np.vstack(blocks)], size), moments, 0)
    return Sample([POOLED], sample.variables, [runs]), Observed(layout, moments, [gaps])


def unusable(sample: Sample, settings: Modelling, ratings: bool = False) -> dict[int, str]:
    """Say who cannot be modelled, before events, factors and products are added to the data.

    The published search needs 30 pairs and no constant variable. The default needs next to nothing.
    ``ratings`` says that the series were whole numbers before they were prepared.
    """
    inputs = tuple(name for name in settings.inputs if name in sample.variables)
    layout = build_layout(sample.variables, Modelling(lags=settings.lags, exogenous=inputs))
    rule = settings.missing if settings.latent else missing_rule(settings, layout)
    reasons: dict[int, str] = {}
    published = (
        isinstance(settings, Gimme) and choose_search(settings, layout)[0].search != "refined"
    )
    sample, ratings = join_short_runs(sample, settings.lags), ratings or is_diary(sample)
    for start in range(0, len(sample.ids), 32):  # a few at a time, since the screen copies them
        some = sample.subset(range(start, min(start + 32, len(sample.ids))))
        if published:
            found = _screen(some, layout, rule, SERIAL)[1]
        else:
            found = observe_everyone(some, layout, ratings, settings.missing == "drop")[1]
        reasons |= {start + k: reason for k, reason in found.items()}
    return reasons
