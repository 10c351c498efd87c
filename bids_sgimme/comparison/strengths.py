"""Everyone's strengths in each condition, and the families of measures that come from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bids_sgimme.comparison import lengths
from bids_sgimme.comparison.contrasts import Design, Question
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.design import design_of, with_exclusions
from bids_sgimme.comparison.scans import by_scan
from bids_sgimme.comparison.summaries import summarise
from bids_sgimme.core.checks import check_series
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.confounds import confound_of
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.messages import listed
from bids_sgimme.core.reasons import Reason, shared_reason
from bids_sgimme.core.series import Sample, Series, as_sample, check_signal, describe_mismatch
from bids_sgimme.gimme.description import Description, describe
from bids_sgimme.gimme.inputs.observed import unusable
from bids_sgimme.gimme.inputs.prepare import as_modelled
from bids_sgimme.gimme.model.design import with_variables
from bids_sgimme.gimme.model.measures import item_measures
from bids_sgimme.gimme.shared_model import measure_people
from bids_sgimme.settings.model import Modelling

#: Families of measures that come from each person's whole network.
PERSON_FAMILIES = ("measures", "dimensions", "autoregressions")


class Described(NamedTuple):
    """What S-GIMME computed from a study's series, by id."""

    description: Description
    strengths: pd.DataFrame
    measures: pd.DataFrame
    dimensions: pd.DataFrame


def screened(series: Series | Sample, signal: str, censor_spikes: bool) -> Sample:
    """Check a caller's series, and mend or censor their faults."""
    check_signal(signal)
    return check_series(as_sample(series), spikes=censor_spikes)


def _without_inputs(run: Floats, targets: list[int], inputs: list[int]) -> Floats:
    """Regress a run's inputs, and their previous values, out of its other variables."""
    values, now = run[:, targets], run[:, inputs]
    regressors = np.column_stack([np.ones(len(run)), now, np.vstack([now[:1], now[:-1]])])
    is_known = np.isfinite(regressors).all(axis=1)
    for column in values.T:
        rows = is_known & np.isfinite(column)
        column -= regressors @ np.linalg.lstsq(regressors[rows], column[rows])[0]
    return values


def _modelled(sample: Sample, settings: Modelling) -> Sample:
    """Remove trends and inputs, and score factors. Whoever fails keeps no runs."""
    ready = as_modelled(sample, settings, {})[0]
    inputs = [k for k, name in enumerate(ready.variables) if name in settings.inputs]
    if not inputs:
        return ready
    targets = [k for k in range(len(ready.variables)) if k not in inputs]
    runs = [[_without_inputs(run, targets, inputs) for run in own] for own in ready.runs]
    return Sample(ready.ids, [ready.variables[k] for k in targets], runs)


def _pooled(samples: Mapping[str, Sample]) -> tuple[Sample, dict[str, slice]]:
    """Return all conditions as one sample, so that they are treated alike, and where each lies."""
    if len(samples) == 1:
        return next(iter(samples.values())), dict.fromkeys(samples, slice(None))
    (first, variables), *_ = ((name, sample.variables) for name, sample in samples.items())
    for name, sample in samples.items():
        if mismatch := describe_mismatch(sample.variables, variables):
            raise DataError(
                f"The regions of {name} differ from those of {first}: it {mismatch}. Give every "
                "condition the same regions.",
                Reason("the conditions have different regions"),
            )
    ids = [f"{person} ({name})" for name, sample in samples.items() for person in sample.ids]
    runs = [own for sample in samples.values() for own in with_variables(sample, variables).runs]
    ends = np.cumsum([0, *(len(sample.ids) for sample in samples.values())]).tolist()
    parts = {name: slice(ends[k], ends[k + 1]) for k, name in enumerate(samples)}
    return Sample(ids, variables, runs), parts


def _usable(sample: Sample) -> tuple[Sample, dict[str, str]]:
    """Return those who can be described, and why the others cannot."""
    reasons = {sample.ids[k]: why for k, why in unusable(sample, Modelling()).items()}
    if len(reasons) == len(sample.ids):
        person, why = next(iter(reasons.items()))
        raise DataError(
            f"Nobody's series can be used. For example, {person}: {why}",
            Reason("nobody's series can be used: {why}", why=shared_reason(why)),
        )
    return sample.subset([k for k, name in enumerate(sample.ids) if name not in reasons]), reasons


@dataclass(frozen=True, eq=False)
class Strengths:
    """The usable scans of each condition, described by one model that no label enters."""

    samples: dict[str, Sample]  #: by condition, which is "" where there is only one
    signal: str
    networks: Mapping[str, str]  #: each region's network, where known
    arrows: pd.DataFrame | None = None  #: same-time connections whose direction is known
    known: Described | None = None  #: what S-GIMME computed from these series
    given: Mapping[str, Sample] = field(default_factory=dict)  #: the series before any of this
    unusable: dict[str, str] = field(default_factory=dict)  #: by id, why a scan is not among them
    censored_alike: bool = False

    @classmethod
    def of(
        cls,
        samples: Mapping[str, Sample],
        modelling: Modelling,
        signal: str,
        networks: Mapping[str, str] | None = None,
        arrows: pd.DataFrame | None = None,
        known: Described | None = None,
    ) -> Self:
        """Prepare the series of all conditions together, as S-GIMME prepares them."""
        together, parts = _pooled(samples)
        ready = _modelled(together, modelling)
        own = {
            k: Sample(samples[k].ids, ready.variables, ready.runs[at]) for k, at in parts.items()
        }
        regions = {} if networks is None else dict(networks)
        items = [name for name in together.variables if name not in modelling.inputs]
        given = {name: with_variables(sample, items) for name, sample in samples.items()}
        return cls({}, signal, regions, arrows, known, given)._with_samples(own)

    def _with_samples(self, samples: Mapping[str, Sample]) -> Self:
        kept, lost = {}, dict(self.unusable)
        for name, sample in samples.items():
            if self.known and set(sample.ids) <= set(self.known.strengths.index):
                kept[name] = sample  # S-GIMME could use everybody
                continue
            kept[name], reasons = _usable(sample)
            lost |= reasons
        ids = {person for sample in kept.values() for person in sample.ids}
        known = self.known if self.known and ids <= set(self.known.strengths.index) else None
        return replace(self, samples=kept, unusable=lost, known=known)

    def _censored(self, samples: Mapping[str, Sample]) -> Self:
        return replace(self, known=None, censored_alike=True)._with_samples(samples)

    def with_equal_lengths(self) -> Self:
        """Censor the conditions alike, if they differ too much in length to adjust for it."""
        if not lengths.conditions_differ_in_length(self.samples):
            return self
        return self._censored(lengths.censor_conditions_alike(self.samples))

    @property
    def present(self) -> dict[str, list[str]]:
        """Who has each condition."""
        return {name: sample.ids for name, sample in self.samples.items()}

    @cached_property
    def _described(self) -> tuple[Description, dict[str, pd.DataFrame]]:
        together, parts = _pooled(self.samples)
        if self.known is not None:
            description, table = self.known.description, self.known.strengths.loc[together.ids]
        else:
            description, table = describe(together, self.signal)
        ids = {name: pd.Index(own, name="participant_id") for name, own in self.present.items()}
        return description, {name: table.iloc[at].set_axis(ids[name]) for name, at in parts.items()}

    @property
    def description(self) -> Description:
        """The model that describes the scans of all conditions."""
        return self._described[0]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each condition's people × connections."""
        return self._described[1]

    @cached_property
    def families(self) -> dict[str, pd.DataFrame]:
        """Each family of measures, as a table of scans × measures."""
        description, table = self.description, by_scan(self.tables)
        names = pd.MultiIndex.from_frame(description.connections)
        plain = by_scan({k: description.correlations(own) for k, own in self.samples.items()})
        values, summaries = summarise(
            table.to_numpy(), description.connections, self.networks, self.arrows
        )
        return {
            "connections": table.set_axis(names, axis=1),
            "summaries": pd.DataFrame(values, table.index, summaries),
            "correlations": plain.set_axis(names, axis=1),
        } | {name: own for name, own in self._person_families(table.index).items() if own.size}

    def _person_families(self, scans: pd.Index) -> dict[str, pd.DataFrame]:
        """Return the ``PERSON_FAMILIES``: S-GIMME's own or, for other series, new ones."""
        inertia = [f"inertia_{name}" for name in self.description.variables]
        if self.known is not None:
            measures = by_scan({"": self.known.measures})
            dimensions = by_scan({"": self.known.dimensions})
            own = measures[inertia].set_axis(self.description.variables, axis=1)
            found = {"measures": measures, "dimensions": dimensions, "autoregressions": own}
        else:
            people = pd.factorize(scans.get_level_values(0))[0]
            found = measure_people(
                self.description, _pooled(self.samples)[0], self.networks, people
            )
            found = {name: table.set_axis(scans) for name, table in found.items()}
            if self.description.design.lagged and self.signal != "bold":
                items = {k: item_measures(own).set_axis(own.ids) for k, own in self.given.items()}
                found["measures"] = found["measures"].join(by_scan(items))
        found["measures"] = found["measures"].drop(columns=inertia)
        return {name: found[name].rename_axis(columns="measure") for name in PERSON_FAMILIES}

    def with_lengths(self, scans: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of a ``scan_table`` that are usable, led by their usable length."""
        counts = by_scan({k: lengths.usable_lengths(s).to_frame() for k, s in self.samples.items()})
        scans = scans[scans.index.isin(counts.index)].drop(columns=lengths.LENGTH, errors="ignore")
        return pd.concat([counts.reindex(scans.index), scans], axis=1)

    def design(
        self, scans: pd.DataFrame, question: Question, adjustment: Adjustment, seed: int
    ) -> tuple[Self, Design]:
        """Return the strengths to compare, censored alike if the groups need it, and the design."""
        table, strengths = self.with_lengths(scans), self
        measured = adjustment.length == "auto" and confound_of(question.column) != "scan length"
        if measured and len(self.samples) == 1:
            design = design_of(table, question, replace(adjustment, length=None))
            if lengths.groups_differ_in_length(design, table[lengths.LENGTH].to_numpy(float)):
                alike = lengths.censor_groups_alike(self.samples[""], design, seed)
                strengths = self._censored({"": alike})
                table = strengths.with_lengths(scans)
        design = design_of(table, question, adjustment)
        used = design.table.index
        design = with_exclusions(
            design, {who: why for who, why in strengths.unusable.items() if who not in used}
        )
        if partly := [who for who in strengths.unusable if who in used]:
            note = f"One of their conditions has too little usable data: {listed(partly)}."
            design = replace(design, notes=[*design.notes, note])
        if strengths.censored_alike:
            note = (
                f"The {'groups' if len(self.samples) == 1 else 'conditions'} differ too much in "
                "usable length to adjust for it, so each was censored wherever the other is."
            )
            design = replace(design, notes=[*design.notes, note], censored_alike=True)
        return strengths, design
