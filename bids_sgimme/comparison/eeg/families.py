"""Arrange everyone's EEG measures in families of tests, and test them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.comparison.design import Design
from bids_sgimme.comparison.measures import MeasureComparison, Tester
from bids_sgimme.core.errors import DataError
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


#: Makes the design, given who has the measures in each condition.
Designer = Callable[[dict[str, list[str]]], Design]


def _by_coverage(tables: Mapping[str, pd.DataFrame]) -> list[list[str]]:
    """Group the measures that vary by who has them, so that none costs another its people."""
    shared = pd.concat(tables, join="inner")
    groups: dict[bytes, list[str]] = {}
    for name, values in shared.items():
        if values.std() > 1e-12:
            groups.setdefault(values.notna().to_numpy().tobytes(), []).append(name)
    return list(groups.values())


def compare_family(
    tables: Mapping[str, pd.DataFrame], designer: Designer, tester: Tester
) -> tuple[pd.DataFrame, list[MeasureComparison], list[str]]:
    """Return a family's tests, the comparisons behind them, and what could not be tested."""
    results, rows, notes = [], [], []
    for names in _by_coverage(tables):
        present = {label: table[names].dropna() for label, table in tables.items()}
        try:
            design = designer({label: list(table.index) for label, table in present.items()})
        except DataError as error:
            notes.append(f"Not tested: {', '.join(names[:5])}. {error}")
            continue
        values = np.stack([table.reindex(design.ids).to_numpy(float) for table in present.values()])
        results.append(tester(design, values, pd.Index(names), prediction=False))
        people = {contrast.label: len(contrast.people) for contrast in design.contrasts}
        table = results[-1].table
        rows.append(table.assign(n_people=table["contrast"].map(people)))
    if not rows:
        return pd.DataFrame(), [], notes
    total = sum(map(len, rows))  # Each part gets its share of the family's error rate.
    table = pd.concat([r.assign(p_fwe=(r["p_fwe"] * total / len(r)).clip(upper=1)) for r in rows])
    return table.assign(q=scipy.stats.false_discovery_control(table["p"].fillna(1))), results, notes
