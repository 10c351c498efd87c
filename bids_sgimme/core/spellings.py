"""Treat the spellings of one group as one: HC and hc, or "Control" and "control "."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import pandas as pd


def _key(label: str) -> str:
    plain = unicodedata.normalize("NFKC", label).strip().removesuffix(".").casefold()
    return re.sub(r"(?<!\d)[\s_]+|[\s_]+(?!\d)|(?<=[^\W\d])-(?=[^\W\d])", "", plain)


def usual_spellings(counts: Mapping[str, Any]) -> dict[str, str]:
    """Map each label to the commonest of those that differ from it only in case or spaces.

    Genotypes such as AA, Aa and aa stay apart.
    """
    if any(re.fullmatch(r"[A-Z][a-z]", label) and len(set(label.lower())) == 1 for label in counts):
        return {label: label for label in counts}
    usual: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        usual.setdefault(_key(label), label)
    return {label: usual[_key(label)] for label in counts}


def merge_spellings(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return a column of labels with one spelling for each group. Numbers stay as they are."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    counts = {label: n for label, n in column.value_counts().items() if isinstance(label, str)}
    changed = {old: new for old, new in usual_spellings(counts).items() if old != new}
    return column.astype(object).replace(changed).infer_objects() if changed else column
