"""The part of lavaan's model syntax that GIMME uses."""

import math
import re
from typing import NamedTuple

from bids_sgimme.core.errors import UsageError


class Statement(NamedTuple):
    """One ``left operator value * right``."""

    left: str
    operator: str  #: ``~``, ``~~`` or ``=~``
    right: str
    value: float | None  #: None if it is free

    def __str__(self) -> str:
        value = "" if self.value is None else f"{self.value:g}*"
        return f"'{self.left} {self.operator} {value}{self.right}'"


def number_in(text: object) -> float | None:
    """Return the finite number that a text spells, if any."""
    try:
        value = float(str(text))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _term(text: str) -> tuple[str, float | None]:
    first, star, rest = (part.strip() for part in text.partition("*"))
    if star and (first == "NA" or number_in(first) is not None):
        return rest, number_in(first)
    return text.strip(), None


def parse(text: str, setting: str, operators: tuple[str, ...]) -> list[Statement]:
    """Read statements that are separated by semicolons or lines; ``#`` starts a comment."""
    text = re.sub(r"#.*", "", text)
    text = re.sub(r"\s*([+~])\s*", r"\1", text)  # these carry a statement over a line break
    statements = []
    for line in filter(str.strip, re.split(r"[;\n]", text)):
        parts = re.split(r"(=~|~~|~)", line)
        if len(parts) == 3 and parts[1] in operators:
            terms = [_term(term) for term in parts[2].split("+")]
            found = [
                Statement(left.strip(), parts[1], *term)
                for left in parts[0].split("+")
                for term in terms
            ]
            if all(statement.left and statement.right for statement in found):
                statements += found
                continue
        example = "L1 =~ V1 + V2 + V3" if "=~" in operators else "V2 ~ V1; V3 ~ 0.5*V4lag"
        raise UsageError(f"{setting}: {line.strip()!r} cannot be read. Write as in {example!r}.")
    return statements


def prior_paths(text: str | None) -> list[Statement]:
    """Read the setting ``paths``."""
    return parse(text or "", "paths", ("~", "~~"))


def measurement_model(text: str | None) -> dict[str, list[str]]:
    """Read the setting ``latent`` as each factor's indicators."""
    factors: dict[str, list[str]] = {}
    seen = set()
    for statement in parse(text or "", "latent", ("=~",)):
        if statement.value is not None:
            raise UsageError(f"latent: {statement} fixes a loading. Leave the number out.")
        if statement.right in seen:
            raise UsageError(f"latent: {statement.right} is listed twice. Give it one factor.")
        seen.add(statement.right)
        factors.setdefault(statement.left, []).append(statement.right)
    for name, indicators in factors.items():
        if name in seen:
            raise UsageError(
                f"latent: {name} is both a factor and an indicator. Rename the factor."
            )
        if len(indicators) < 3:
            raise UsageError(
                f"latent: {name} has {len(indicators)} indicators. Give it at least 3, or leave "
                "it out: variables that belong to no factor are modelled as they are."
            )
    return factors
