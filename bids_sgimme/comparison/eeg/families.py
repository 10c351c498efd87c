"""Arrange everyone's EEG measures in families of tests."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_sgimme.comparison.scans import by_scan
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.settings.eeg import SCALP_REGIONS

#: The family whose test answers the question. The others say where and what the effect is.
PRIMARY = "band power"
SPECTRUM, CHANNELS = "spectrum", "channels"
_SINGLE = ("theta_beta", "alpha_peak", "aperiodic_exponent", "aperiodic_offset", "alpha_asymmetry")
#: Joins a band and a channel in the name of a measure.
AT = " at "


@dataclass(frozen=True)
class Condition:
    """One task and session."""

    families: dict[str, pd.DataFrame]  #: each is people × measures
    positions: pd.DataFrame  #: x, y and z by channel

    @property
    def people(self) -> list[str]:
        """Everyone who has it."""
        return list(self.families[PRIMARY].index)


def _log(table: pd.DataFrame) -> pd.DataFrame:
    return np.log10(table.where(table > 0))


def _log_spectra(saved: Saved) -> pd.DataFrame:
    """Return log density on the first person's frequencies, as far as anything was measured."""
    edges = np.ravel(list(saved.summary["Bands"].values()))
    people = dict(list(saved.table("spectrum").groupby("participant_id")))
    steps = next(iter(people.values()))["frequency"]
    top = max(edges.max(), saved.summary["AperiodicRange"][1])
    steps = steps[steps.between(edges.min(), top)].round(3)
    rows = [np.interp(steps, own["frequency"], own["density"]) for own in people.values()]
    return _log(pd.DataFrame(rows, index=list(people), columns=[f"{step:g}" for step in steps]))


def condition_of(saved: Saved) -> Condition:
    """Read a task and session's measures. Only channels that everybody has are compared."""
    bands, power = list(saved.summary["Bands"]), saved.table("power").set_index("participant_id")
    scalp = saved.table("topography", ("channel",))
    channels = _log(scalp.pivot(index="participant_id", columns="channel", values=bands))
    channels.columns = pd.Index([AT.join(pair) for pair in channels.columns])
    others = [f"{band}_{kind}" for kind in ("relative", "periodic") for band in bands]
    regional = [f"{band}_log_{region}" for band in bands for region in SCALP_REGIONS]
    families = {
        PRIMARY: power[[f"{band}_log" for band in bands]],
        "other measures": power.filter([*_SINGLE, *others]),
        "regions": power.filter(regional),
        SPECTRUM: _log_spectra(saved),
        CHANNELS: channels.dropna(axis=1),
    }
    return Condition(families, scalp.groupby("channel")[["x", "y", "z"]].median())


def families_of(conditions: Mapping[str, Condition]) -> dict[str, pd.DataFrame]:
    """Return each family as scans × measures, of those that vary and that every condition has."""
    families = {}
    for family, first in next(iter(conditions.values())).families.items():
        tables = {label: own.families[family] for label, own in conditions.items()}
        table = by_scan(tables)[[m for m in first if all(m in own for own in tables.values())]]
        if (varies := table.std() > 1e-12).any():
            families[family] = table.loc[:, varies]
    return families
