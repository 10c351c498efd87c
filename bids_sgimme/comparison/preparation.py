"""Bring series into the form that S-GIMME models, so that both see the same strengths."""

from collections.abc import Mapping

import numpy as np

from bids_sgimme.core import spikes
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.series import Sample, Series, as_sample
from bids_sgimme.gimme.description import with_variables
from bids_sgimme.gimme.inputs.observed import unusable
from bids_sgimme.gimme.inputs.prepare import prepare
from bids_sgimme.settings.model import Modelling


def screened(series: Series | Sample, signal: str, censor_spikes: bool) -> Sample:
    """Check a caller's series, and censor their spikes."""
    if signal not in ("generic", "bold"):
        raise UsageError(f"signal must be 'generic' or 'bold', not {signal!r}.")
    sample = as_sample(series)
    return spikes.censor_spikes(sample) if censor_spikes else sample


def modelled(sample: Sample, settings: Modelling) -> Sample:
    """Remove trends, score factors and drop exogenous inputs. Whoever fails keeps no runs."""
    prepared = prepare(sample, settings, {}).sample
    kept = with_variables(prepared, [v for v in prepared.variables if v not in settings.inputs])
    runs = dict(zip(kept.ids, kept.runs, strict=True))
    return Sample(sample.ids, kept.variables, [runs.get(name, []) for name in sample.ids])


def usable_people(sample: Sample) -> tuple[Sample, dict[str, str]]:
    """Return those who can be described, and why the others cannot."""
    reasons = {sample.ids[k]: why for k, why in unusable(sample, Modelling()).items()}
    if len(reasons) == len(sample.ids):
        person, why = next(iter(reasons.items()))
        raise DataError(f"Nobody's series can be used. For example, {person}: {why}")
    return sample.subset([k for k, name in enumerate(sample.ids) if name not in reasons]), reasons


def pooled(samples: Mapping[str, Sample]) -> tuple[Sample, dict[str, slice]]:
    """Return all conditions as one sample, so that they are treated alike, and where each lies."""
    ids = [f"{person} ({name})" for name, sample in samples.items() for person in sample.ids]
    runs = [own for sample in samples.values() for own in sample.runs]
    ends = np.cumsum([0, *(len(sample.ids) for sample in samples.values())]).tolist()
    parts = {name: slice(ends[k], ends[k + 1]) for k, name in enumerate(samples)}
    return Sample(ids, next(iter(samples.values())).variables, runs), parts
