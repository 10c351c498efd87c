"""An atlas, whatever it was read from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from bids_sgimme.signals.atlas.labels import network_names

#: Where Schaefer's, XCP-D's and Gordon's region names hold the network.
_NETWORK = re.compile(r"(?:.*\d+Networks_[LR]H|[LR]H|[LR](?=_[A-Za-z]+_\d+$))_([A-Za-z]+)_.*\d")


@dataclass(frozen=True)
class Atlas:
    """All of an atlas's regions."""

    label: str  #: for file names
    regions: pd.DataFrame  #: ``index``, ``name``, ``network``; and x, y, z in mm where known
    kind: Literal["names", "spheres", "parcels", "maps", "dlabel"] = "names"
    image: Path | None = None
    files: tuple[Path, ...] = ()  #: what it was read from
    space: str | None = None  #: that its name declares, with any cohort: no other is taken unasked
    best_space: str | None = None  #: the adult template it was drawn on: taken where there is one


def plain_key(text: str) -> str:
    """Reduce a name to its letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", text).lower()


def labels_in(names: Iterable[str]) -> list[int]:
    """Return the numbers of regions that are all named by one, as ``7`` or AFNI's ``Mean_7``."""
    found = [re.fullmatch(r"(?:(?:NZ)?Mean_)?([0-9]+)", name) for name in names]
    return [int(match[1]) for match in found if match] if all(found) else []


def networks_in(names: Iterable[str]) -> list[str]:
    """Return the network that each region's name holds, or an empty text."""
    found = (_NETWORK.fullmatch(name) for name in names)
    return network_names(match[1] if match else "" for match in found)
