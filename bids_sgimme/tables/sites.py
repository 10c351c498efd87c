"""Each person's repetition time, site and motion, and the sets of people analysed apart."""

import re

import numpy as np
import pandas as pd

from bids_sgimme.core.confounds import find_confound
from bids_sgimme.core.errors import UsageError
from bids_sgimme.tables.numbers import is_number
from bids_sgimme.tables.phenotypes import named_column


def _as_text(column: "pd.Series") -> "pd.Series":
    return column.map(lambda v: f"{v:g}" if isinstance(v, float) else v, na_action="ignore")


def repetition_times(given: str | None, phenotypes: pd.DataFrame) -> "pd.Series":
    """Return seconds for each row of ``phenotypes``, as ``--tr`` gives them."""
    if given is None:
        return pd.Series(np.nan, phenotypes.index)
    name, _, listed = given.partition(":")
    if is_number(given):
        times = pd.Series(float(given.replace(",", ".")), phenotypes.index)
    elif listed:
        pairs = [[side.strip() for side in item.split("=")] for item in listed.split(",")]
        if not all(len(pair) == 2 and is_number(pair[1]) for pair in pairs):
            raise UsageError(f"--tr {given} must have the form COLUMN:A=2,B=1.5.")
        sites, seconds = _as_text(named_column(name, phenotypes, "--tr")), dict(pairs)
        if absent := sorted(set(sites.dropna()) - set(seconds)):
            raise UsageError(f"--tr gives no seconds for {name} {', '.join(absent)}. Add them.")
        times = sites.map(seconds).astype(float)
    else:
        times = pd.to_numeric(named_column(given, phenotypes, "--tr"), errors="coerce")
    for person, value in times.items():
        if not 0 < value < np.inf:
            found = "missing or no number" if np.isnan(value) else f"{value:g}"
            raise UsageError(f"--tr {given} is {found} for {person}. Give seconds above 0.")
    return times


def confound_column(phenotypes: pd.DataFrame, kind: str, setting: str) -> "pd.Series | None":
    """Return the site or the motion, as a setting names it or "auto" finds it; "none" has none."""
    if setting not in ("auto", "none"):
        return named_column(setting, phenotypes, f"--{kind}-column")
    name = find_confound(phenotypes, kind) if setting == "auto" else None
    return phenotypes[name] if name else None


def split_people(by: str, phenotypes: pd.DataFrame, times: "pd.Series") -> dict[str, list[str]]:
    """Map each value of the column ``by`` to the people who have it."""
    by_tr = by.lower() == "tr" and times.notna().all()
    values = _as_text(times if by_tr else named_column(by, phenotypes, "--split-by"))
    if values.isna().any():
        raise UsageError(
            f"--split-by {by} has no value for {values.index[values.isna()][0]}. Fill it in."
        )
    sets = {str(value): people.index.tolist() for value, people in values.groupby(values)}
    labels: dict[str, str] = {}
    for value in sets:
        if (other := labels.setdefault(file_label(value).lower(), value)) != value:
            raise UsageError(
                f"--split-by {by}: {value!r} and {other!r} differ only in letter case or "
                "punctuation. Spell them alike, or clearly apart."
            )
    return sets


def file_label(value: str) -> str:
    """Spell a value as a label in a BIDS file name."""
    return re.sub(r"[\W_]", "", re.sub(r"(?<=\d)\.(?=\d)", "p", value))
