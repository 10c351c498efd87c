"""A person's series as the rows of a model: current, lagged and exogenous values side by side."""

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.series import FLAT
from bids_sgimme.core.statistics import column_means
from bids_sgimme.gimme.inputs.layout import Layout, Term

MIN_PAIRS = 30
#: A run of this many rows is long enough to tell that a variable is constant.
LONG_RUN = 10
#: Full-information ML estimates each correlation from the rows that have both columns.
MIN_TOGETHER = 10
#: Series that correlate more than this are copies, up to the digits that a file keeps.
COPY = 1 - 1e-7


def lagged_rows(run: Floats, variables: list[str], layout: Layout) -> Floats:
    """Return a row for each time point after the first ``lags``, NaN where a value is missing."""
    count = max(len(run) - layout.lags, 0)
    if layout.is_paired and variables == layout.targets:
        return np.hstack([run[1:], run[:-1]])
    position = {name: k for k, name in enumerate(variables)}

    def values(term: Term) -> Floats:
        return run[layout.lags - term.lag :, position[term.name]][:count]

    rows = np.empty((count, len(layout.columns)))
    for j, column in enumerate(layout.columns):
        if column.name in layout.products:
            pair = np.column_stack([values(term) for term in layout.products[column.name]])
            rows[:, j] = (pair - column_means(pair) if layout.center_products else pair).prod(
                axis=1
            )
        else:
            rows[:, j] = values(column)
    return rows


def _kept(rows: Floats, partial: bool) -> Flags:
    missing = np.isnan(rows)
    kept = ~(missing.all(axis=1) if partial else missing.any(axis=1))
    return kept & (kept.sum() > 1)  # a lone row is all zeros once centred


def usable_rows(
    runs: list[Floats], variables: list[str], layout: Layout, partial: bool
) -> list[Floats]:
    """Return each run's whole rows or, if ``partial``, those that hold any value."""
    blocks = (lagged_rows(run, variables, layout) for run in runs)
    return [kept for rows in blocks if len(kept := rows[_kept(rows, partial)])]


def usable_times(
    runs: list[Floats], variables: list[str], layout: Layout, partial: bool, apart: int
) -> Ints:
    """Return the times of those rows, with runs set this far ``apart``."""
    kept = (_kept(lagged_rows(run, variables, layout), partial) for run in runs)
    return np.flatnonzero(np.concatenate([np.pad(own, (0, apart)) for own in kept]))


def centred(blocks: list[Floats], width: int) -> Floats:
    """Centre each run's rows, and stack them."""
    return np.concatenate([np.empty((0, width)), *(rows - column_means(rows) for rows in blocks)])


def _constant(blocks: list[Floats], layout: Layout) -> str | None:
    """Name a target that is flat in a run long enough to tell, or any column flat in all."""
    flat = []
    for rows in blocks:
        mean, count = column_means(rows), (~np.isnan(rows)).sum(axis=0)
        flat.append(column_means((rows - mean) ** 2) <= (FLAT * mean) ** 2)
        telling = (flat[-1] & (count >= LONG_RUN))[: len(layout.targets) * (layout.lags + 1)]
        if telling.any():
            return layout.columns[telling.argmax()].name
    always = np.all(flat, axis=0)
    return layout.columns[always.argmax()].name if always.any() else None


def _copy(rows: Floats, layout: Layout) -> str | None:
    """Describe two columns that are the same over the rows that have both."""
    seen, values = (~np.isnan(rows)).astype(float), np.nan_to_num(rows / np.nanmax(abs(rows), 0))
    together = seen.T @ seen
    if together.min() < MIN_TOGETHER:
        first, second = np.unravel_index(together.argmin(), together.shape)
        return Reason(
            "two series are too rarely observed together",
            "{first} and {second} are observed together {count:.0f} times; at least {least} are "
            "needed. Leave one out.",
            first=Named(layout.columns[first]),
            second=Named(layout.columns[second]),
            count=together.min(),
            least=MIN_TOGETHER,
        )
    means = values.T @ seen / together
    variances = (values**2).T @ seen / together - means**2
    covariances = values.T @ values / together - means * means.T
    flat = variances <= 1e-14  # over the rows that the other column has
    alike = covariances**2 > COPY**2 * abs(variances * variances.T)
    copies = np.argwhere(np.triu(alike | flat | flat.T, 1))
    if len(copies) == 0:
        return None
    for j in copies[0]:
        counts = np.unique(rows[~np.isnan(rows[:, j]), j], return_counts=True)[1]
        if counts.max() >= 0.9 * counts.sum() or flat[j, copies[0]].any():
            return Reason(
                "a series that hardly varies",
                "{name} hardly varies: {same} of its {count} values are the same. Leave it or the "
                "person out.",
                name=Named(layout.columns[j].name),
                same=counts.max(),
                count=counts.sum(),
            )
    return copy_reason(*(layout.columns[j] for j in copies[0]))


def copy_reason(one: Term, other: Term) -> Reason:
    """Describe two columns that are the same."""
    if one.name == other.name:
        return Reason(
            "a column that only counts",
            "column {name} follows exactly from its previous value, as a time or row counter "
            "does. Leave the column out.",
            name=Named(one.name),
        )
    steps = abs(one.lag - other.lag)
    shift = {0: "", 1: ", shifted by one time point"}.get(
        steps, f", shifted by {steps} time points"
    )
    return Reason(
        "one series duplicates another",
        "{other} duplicates {one}{shift}. Leave one of them out.",
        other=Named(other.name),
        one=Named(one.name),
        shift=Named(shift),
    )


def is_estimable(rows: Floats, layout: Layout) -> bool:
    """Say whether some rows, which have gaps, still tell every correlation."""
    return not (_constant([rows], layout) or _copy(centred([rows], rows.shape[1]), layout))


def infinite_value(runs: list[Floats], variables: list[str]) -> Reason | None:
    """Name a variable that holds an infinite value, if there is one."""
    for infinite in (np.isinf(run) for run in runs):
        if infinite.any():
            return Reason(
                "an infinite value",
                "{name} holds an infinite value. Mark it as missing.",
                name=Named(variables[infinite.any(axis=0).argmax()]),
            )
    return None


def too_short(count: int, rows: int, least: int) -> Reason:
    """Say that a person has ``count`` pairs in so many rows, and needs ``least``."""
    return Reason(
        "too little usable data",
        "too few time points: {count} usable pairs of consecutive ones, of {rows} rows; at "
        "least {least} are needed. Supply a longer or less censored series.",
        count=count,
        rows=rows,
        least=least,
    )


def problem_of(
    runs: list[Floats], variables: list[str], layout: Layout, partial: bool = False
) -> str | None:
    """Say why a person cannot be modelled, if so."""
    values = np.concatenate([np.empty((0, len(variables))), *runs])
    empty = np.isnan(values).all(axis=0)
    if empty.any() and not empty.all():
        name = variables[empty.argmax()]
        return Reason(
            "a series without values",
            "{name} has no values. Leave it or the person out.",
            name=Named(name),
        )
    if infinite := infinite_value(runs, variables):
        return infinite
    blocks = usable_rows(runs, variables, layout, partial)
    rows = centred(blocks, len(layout.columns))
    count = (~np.isnan(rows)).sum(axis=0).min()
    if count < MIN_PAIRS:
        return too_short(int(count), len(values), MIN_PAIRS)
    if flat := _constant(blocks, layout):
        return Reason(
            "a series that hardly varies",
            "{name} is constant. Leave it or the person out.",
            name=Named(flat),
        )
    return _copy(rows, layout)
