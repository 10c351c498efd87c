"""Keep what could identify a person out of results, which people send to others."""

import re
from collections.abc import Collection, Hashable
from functools import lru_cache

import pandas as pd

#: No category is printed unless this many people hold it.
MIN_CATEGORY = 5
POOLED = "other (pooled)"
#: With a number, what a category is called whose name may not be shown.
UNNAMED = "category"

#: What a column's name gives away. The patterns see its words, in lower case.
_BY_NAME = {
    "a name": r"\b(sur|first|last|given|family|middle|maiden|full|fore|nick|user|f|l) ?names?\b"
    r"|\binitials\b|\b(vor|nach)name\b|^(name|nom|prenom|nombre|apellidos?)$"
    r"|\b(patient|participant|subject|child|parent|mother|father|guardian) (s )?name\b",
    "a date": r"\b(dob|dod|yob|birth ?(date|day|year|month)|(year|month|day) of birth|born$"
    r"|date ?time|time ?stamp|acq time)\b|\b(scan|visit|test|exam)?date\b",
    "a record number": r"\b(mrn|ssn|nhs|bsn|guid|uid|uuid|eid|accession|subjectkey|passport)\b"
    r"|\b(record|patient|hospital|chart|case|insurance|security|serial|subject|participant|study)"
    r" ?(no|nr|num|number|id)\b|^(medical )?record$",
    "an address": r"\b(e ?mail|(tele)?phone|mobile|address|street|zip|post(al)?) ?"
    r"(code|no|number|address)?$|^(latitude|longitude)$",
    "free text": r"\b(notes?|comments?|remarks?|free ?text)$",
}
#: These also name true categories, as ``site_id`` and ``group_name`` do.
_LABELS = {"a record number": r"\b(id|identifier)$", "a name": r"\bname$"}
_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}"


@lru_cache(maxsize=10_000)
def words_of(name: Hashable) -> str:
    """Spell a column's name as lower-case words: ``ScanDirID`` becomes ``scan dir id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _by_content(values: "pd.Series") -> str | None:
    if pd.api.types.is_datetime64_any_dtype(values):
        return "a date"
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.astype(float)
        dated = numbers.between(19_000_101, 21_001_231) & (numbers // 100 % 100).between(1, 12)
        return "a date" if (dated & (numbers % 1 == 0)).all() else None
    text = values.astype("str")
    if text.str.contains(_DATE).mean() > 0.5:
        return "a date"
    if text.str.contains(r"\S@\S+\.\w").any():
        return "an address"
    return "free text" if text.nunique() > max(len(text) / 2, MIN_CATEGORY) else None


def _kind(name: Hashable, values: "pd.Series") -> str | None:
    words, shared = words_of(name), values.nunique() <= max(len(values) / MIN_CATEGORY, 2)
    for kind, pattern in (*_BY_NAME.items(), *(() if shared else _LABELS.items())):
        if re.search(pattern, words) and not (words.startswith("age ") and kind == "a date"):
            return kind
    return _by_content(values) if len(values) else None


def identifying_columns(phenotypes: pd.DataFrame) -> dict[str, str]:
    """Find the columns that hold names, dates, record numbers, addresses or free text.

    Parameters
    ----------
    phenotypes : pandas.DataFrame
        A row per person.

    Returns
    -------
    dict
        What each such column holds, such as ``"a date"``, by its name.
    """
    kinds = {name: _kind(name, column.dropna()) for name, column in phenotypes.items()}
    return {name: kind for name, kind in kinds.items() if kind}


def pool_rare(column: "pd.Series") -> "pd.Series":
    """Hide the categories that fewer than five people hold.

    Parameters
    ----------
    column : pandas.Series
        Each person's category, as text or as a number.

    Returns
    -------
    pandas.Series
        Rare categories become one, ``POOLED``, if several of them make five people together.
        Otherwise they become missing. A column without any is returned as it is.
    """
    values = column.astype(object)
    rare = values.map(values.value_counts()) < MIN_CATEGORY
    if not rare.any():
        return column
    if rare.sum() < MIN_CATEGORY:
        return column.mask(rare)
    text = values.map(lambda v: f"{v:g}" if isinstance(v, float) else str(v), na_action="ignore")
    return text.mask(rare, POOLED).astype("str")


def without_labels(column: "pd.Series", declared: Collection[str]) -> "pd.Series":
    """Number a column's texts in sorted order, as "category 1" and so on, unless ``declared``."""
    labels = sorted(set(column.dropna()) - set(declared))
    digits = len(str(len(labels)))
    numbered = {label: f"{UNNAMED} {k:0{digits}}" for k, label in enumerate(labels, 1)}
    return column.map(lambda label: numbered.get(label, label), na_action="ignore").astype("str")
