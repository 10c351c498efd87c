"""How a setting is declared and checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from bids_sgimme.core.errors import UsageError

#: What a value must be, in words, and the test of it.
Rule = tuple[str, Callable[[Any], bool]]

SHARE: Rule = ("between 0 and 1", lambda value: 0 <= value <= 1)
PROBABILITY: Rule = ("above 0 and below 1", lambda value: 0 < value < 1)
POSITIVE: Rule = ("above 0", lambda value: 0 < value < math.inf)
NOT_NEGATIVE: Rule = ("0 or more", lambda value: 0 <= value < math.inf)


def whole(least: int, most: int) -> Rule:
    """Return the rule of a count."""
    return (
        f"from {least} to {most:,}, and whole",
        lambda value: isinstance(value, Integral) and least <= int(value) <= most,
    )


def option(
    default: Any,
    text: str,
    *,
    aliases: tuple[str, ...] = (),
    choices: tuple[str, ...] | None = None,
    rule: Rule | None = None,
    metavar: str | None = None,
) -> Any:
    """Declare a setting with its help text. Its flag is its name with hyphens."""
    about = {"help": text, "aliases": aliases, "choices": choices, "rule": rule, "metavar": metavar}
    return field(default=default, metadata=about)


@dataclass(frozen=True)
class Section:
    """A group of settings that checks itself. Its docstring is its heading in the help."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            choices, rule = setting.metadata["choices"], setting.metadata["rule"]
            if value is None and setting.default is None:
                continue
            if choices is not None and value not in choices:
                allowed = "one of " + ", ".join(map(repr, choices))
            elif rule is not None and not (isinstance(value, Real) and rule[1](value)):
                allowed = f"a number {rule[0]}"
            elif setting.type is bool and value not in (True, False):
                allowed = "true or false"
            else:
                continue
            raise UsageError(f"{setting.name} must be {allowed}, not {value!r}.")
