"""The course of one refined search, from people's series to their weights."""

from dataclasses import dataclass, replace

import numpy as np

from bids_sgimme.core.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.description import Description
from bids_sgimme.gimme.evidence.contrasts import beats_permuted_labels, largest_contrasts
from bids_sgimme.gimme.inputs.observed import Observed
from bids_sgimme.gimme.inputs.spectra import Spectrum
from bids_sgimme.gimme.kernel.model import FORCED
from bids_sgimme.gimme.refined.directions import skew_moments
from bids_sgimme.gimme.refined.gains import Bands, common_autoregression
from bids_sgimme.gimme.refined.likelihood import whole_band
from bids_sgimme.gimme.refined.moves import Likelihoods
from bids_sgimme.gimme.refined.networks import Networks, Skew, find_networks, kinds_of, oriented
from bids_sgimme.gimme.refined.search import Search
from bids_sgimme.gimme.subgroups import partition
from bids_sgimme.settings.gimme import Gimme

#: Subgroups that were found from the strengths differ on a pair from this |z| on.
FOUND_CONTRAST = 2.5


@dataclass(frozen=True)
class Grouping:
    """People's subgroups, and the description that they are held against."""

    description: Description
    strengths: Floats
    labels: Ints
    given: bool  #: whether the user named them

    def differing(self, alpha: float, seed: int) -> Flags:
        """Mark the pairs (p, p) on which subgroups may have paths of their own."""
        p = len(self.description.variables)
        pairs = np.zeros((p, p), bool)
        if len(np.unique(self.labels)) > 1:
            if self.given:
                differs = beats_permuted_labels(self.strengths, self.labels, alpha, seed)
            else:
                differs = largest_contrasts(self.strengths, self.labels) > FOUND_CONTRAST
            first, second, _ = self.description.cells
            pairs[first[differs], second[differs]] = True
        return pairs | pairs.T


@dataclass(frozen=True)
class Refined:
    """A finished search, with what is needed to estimate its weights and to repeat it."""

    search: Search
    bands: Bands
    skew: Skew | None
    grouping: Grouping
    networks: Networks
    n_pairs: Ints
    seed: int

    def repeat(self, people: Ints, correlation: Floats, share: Floats) -> tuple[Ints, Codes]:
        """Search again on a ``share`` of some people's pairs; return their labels and levels.

        Each person's gain and skew, and the verdict of the test of subgroups, are held.
        """
        _, n, nodes, weights, prior = self.search.data
        band = nodes[people], weights[people], prior[people]
        search = replace(self.search, data=Likelihoods(correlation, n[people] * share, *band))
        grouping, labels = self.grouping, self.grouping.labels[people]
        strengths, description = grouping.strengths[people], grouping.description
        if grouping.labels.max() > 1:
            strengths = description.resampled(
                correlation, (self.n_pairs[people] * share).astype(int)
            )
            labels = labels if grouping.given else partition(strengths)
        differing = Grouping(description, strengths, labels, grouping.given).differing(
            search.settings.alpha, self.seed
        )
        skew = None if self.skew is None else self.skew.subset(people)
        return labels, find_networks(search, labels, differing, skew).level


def _attenuation(plain: Floats, whitened: Floats) -> float:
    """Whitening gives white noise more weight, which shrinks every connection alike."""
    p = plain.shape[1] // 2
    before, after = (np.triu(own[:, :p, :p].mean(axis=0), 1) for own in (plain, whitened))
    return float(np.clip(np.linalg.norm(after) / (np.linalg.norm(before) + 1e-12), 0.6, 1))


def refined_search(
    observed: Observed,
    spectra: dict[int, Spectrum],
    *,
    n: Floats,
    motion: Floats,
    grouping: Grouping,
    settings: Gimme,
    seed: int,
    workers: Workers,
) -> Refined:
    """Search everyone's paths.

    The people of ``spectra``, by position, are fitted on their bands. ``n`` counts everyone's
    pairs, less the degrees of freedom that denoising took.
    """
    layout = observed.layout
    # With gaps, paths are judged on the estimated correlations, which rest on fewer rows.
    shares = [1.0 if own is None else own.seen.mean() ** 2 for own in observed.gaps]
    correlation = observed.moments.correlation
    data = whole_band(correlation.copy() if spectra else correlation, n * shares)
    for k, spectrum in spectra.items():
        data.n[k] *= spectrum.share
    search = Search(data, layout.start == FORCED, layout.allowed, settings, workers)
    skew = None
    if settings.signal == "bold":
        skew = Skew(np.array([skew_moments(own) for own in spectra.values()]), motion)
    differing, labels = grouping.differing(settings.alpha, seed), grouping.labels
    kind = kinds_of(labels)[0] * differing.any()
    common = common_autoregression(oriented(search, skew), spectra, kind) if spectra else 0.0
    bands = Bands.start(search, spectra, common)
    search = replace(search, attenuation=_attenuation(correlation, data.cov))
    networks = find_networks(
        search, labels, differing, skew, bands.update_gain if spectra else None
    )
    return Refined(
        search=replace(search, workers=SERIAL),
        bands=bands,
        skew=skew,
        grouping=grouping,
        networks=networks,
        n_pairs=observed.moments.n_pairs,
        seed=seed,
    )
