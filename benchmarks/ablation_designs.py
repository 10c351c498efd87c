"""The designs on which ``ablation`` scores the default. Each returns scores in %, by name."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.networks import held_out_days
from benchmarks.real import drawn_people, with_planted_paths
from bids_sgimme import SGIMME
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.core.series import as_sample
from bids_sgimme.gimme.data import ModelData, model_data
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.simulate import SimulatedSample, simulate_bold, simulate_sgimme
from bids_sgimme.simulate.networks import run_process
from tests.gimme import designs, false_directions, held_out
from tests.gimme.scoring import (
    beside_true_weights,
    count_arrows,
    find,
    found_by,
    found_paths,
    percent,
    score_edges,
    score_paths,
)

Scores = dict[str, float]


class Given(NamedTuple):
    """What the command line chose."""

    seed: int
    feedback: Path

    def seeds(self, count: int) -> range:
        """Return the seeds of so many samples."""
        return range(self.seed, self.seed + count)


_sample, _bold_sample = cache(simulate_sgimme), cache(simulate_bold)
_diary, _bold = cache(false_directions.diary), cache(false_directions.bold)
_cni, _feedback = cache(designs.cni), cache(designs.feedback)


@cache
def _abide() -> list[np.ndarray]:
    return designs.abide_cc200()[0][::4]


@cache
def _surrogates(given: Given) -> list[tuple[list[np.ndarray], np.ndarray]]:
    people, rng = designs.rowland()[::2], np.random.default_rng(given.seed)
    samples = ([false_directions.surrogate(own, rng) for own in people] for _ in range(6))
    return [(series, np.zeros((8, 8), bool)) for series in samples]


def _data(series: list[np.ndarray], signal: str = "generic") -> ModelData:
    return model_data(as_sample(series), Gimme(signal=signal))


def _means(name: str, rows: list[Scores], *columns: str) -> Scores:
    return pd.DataFrame(rows)[list(columns)].mean().add_prefix(f"{name}: ").to_dict()


def _arrows(name: str, samples: list[tuple[np.ndarray, np.ndarray]], signal: str) -> Scores:
    rows = (count_arrows(find(list(own), signal=signal), edges) for own, edges in samples)
    total = pd.DataFrame(rows).sum()
    return {
        f"{name}: arrows found": 100 * total["found"] / max(total["one-way"], 1),
        f"{name}: wrong arrows": 100 * total["wrong"] / total["chances"],
        f"{name}: any arrow": 100 * total["with any arrow"] / len(samples),
    }


def _band_passed(sample: SimulatedSample, seconds: float) -> list[np.ndarray]:
    return [designs.band_pass(values, seconds) for values in designs.arrays(sample)]


def unfiltered(given: Given) -> Scores:
    scores, small = {}, {"n_people": 25, "n_subgroups": 4}
    conditions = {"paper": small, "half strength": {"strength": 0.25}}
    conditions |= {f"{length} points": {"n_timepoints": length} for length in (60, 32)}
    conditions["5 people"] = {"n_people": 5, "n_subgroups": 1, "strength": 0.25}
    for name, design in conditions.items():
        rows = []
        for seed in given.seeds(4):
            sample = _sample(random_state=seed, **design)
            model = SGIMME().fit(sample.series)
            group = (sample.levels == 0) & (sample.weights < 0.55) & (sample.weights != 0)
            level = {"group level": percent(group, found_paths(model, "group"))}
            rows.append(score_paths(found_by(model), sample) | level)
        supported = ("supported recall", "supported precision")
        scores |= _means(name, rows, "recall", "precision", *supported, "group level")
    return scores


def chance(given: Given) -> Scores:
    """Count the samples with a shared path, where people's weights vary about zero."""
    scores = {}
    for name, size in (("12 people", 1), ("12 twins", 2)):
        samples = (designs.unlike_families(12 // size, size, seed) for seed in given.seeds(40))
        models = (SGIMME(subgroups=False).fit(own, family=list(of)) for own, of in samples)
        found = [found_paths(model, "group").any() for model in models]
        scores[f"{name}: any shared path"] = 100 * np.mean(found)
    return scores


def diaries(given: Given) -> Scores:
    counts = {"one-way": 6, "feedback": 6, "ratings": 8, "heavy-tailed": 12, "hidden": 24}
    sets = {
        kind: [_diary(kind, k, count=60, length=(240, 80)[k % 2]) for k in given.seeds(count)]
        for kind, count in counts.items()
    } | {"surrogates": _surrogates(given)}
    return {k: v for name, own in sets.items() for k, v in _arrows(name, own, "generic").items()}


def filtered(given: Given) -> Scores:
    scores = {}
    for seconds, count in ((2.0, 4), (0.8, 8)):  # the second varies more between samples
        samples = [_sample(random_state=k, n_timepoints=300) for k in given.seeds(count)]
        rows = [score_paths(find(_band_passed(own, seconds)), own) for own in samples]
        scores |= _means(f"TR {seconds}", rows, "recall", "precision")
    return scores


def censored(given: Given) -> Scores:
    """Censor a sixth of the band-passed volumes, three in a row."""
    rows, rng = [], np.random.default_rng(given.seed)
    for sample in (_sample(random_state=k, n_timepoints=300) for k in given.seeds(4)):
        series = np.array(_band_passed(sample, 2.0))
        series[(rng.random((len(series), 100)) < 1 / 6).repeat(3, axis=1)] = np.nan
        rows.append(score_paths(find(series), sample))
    return _means("censored", rows, "recall", "precision")


def pairs(given: Given) -> Scores:
    rows, design = [], {"n_people": 30, "n_subgroups": 1, "individual_paths": 2}
    for seed in given.seeds(6):
        sample = _bold_sample(random_state=seed, n_timepoints=600, **design)
        rows.append(score_edges(find(sample.series, signal="bold"), sample.weights[..., :10] != 0))
    scores = _means("BOLD", rows, "edges found", "edges true")
    for name in ("Network4_amp", "Network5_cont"):
        series, edges = _feedback(name)
        found = score_edges(find(series, signal="bold"), edges)
        scores |= _means(name, [found], "edges found", "edges true")
    own = found_paths(SGIMME(signal="bold").fit([x[:, :20] for x in _abide()]), "individual")
    return scores | {"ABIDE: own pairs in 100 people": 100 * own.sum() / len(own)}


def bold(given: Given) -> Scores:
    names = sorted(own.name for own in given.feedback.glob("data/*"))
    sets = {
        "feedback": [_feedback(name, given.feedback) for name in names],
        "changing": list(designs.changing_couplings()),
    }
    for kind in ("hidden", "symmetric", "steady and global"):
        sets[kind] = [_bold(kind, seed, count=60) for seed in given.seeds(6)]
    return {k: v for name, own in sets.items() for k, v in _arrows(name, own, "bold").items()}


def kinds(given: Given) -> Scores:
    """Count right decisions on what the series are; score a few filtered people among others."""
    rng, rows = np.random.default_rng(given.seed), []
    for seed in given.seeds(8):
        sample = _sample(random_state=seed, n_people=12)
        real, smooth = drawn_people(_cni(), (6, 60)[seed % 2], rng), _band_passed(sample, 2.0)
        delayed = _bold_sample(random_state=seed, n_people=12, tr=0.8, delay_sd=1.0)
        mixed = smooth[:3] + designs.arrays(sample)[3:]
        band = _data([designs.band_pass(rng.normal(size=(300, 4)), 2.0)], "bold").kind.band
        rows.append(
            {
                "real BOLD in phase": 100 * (not _data(real, "bold").kind.lagged),
                "undeclared BOLD in phase": 100 * (not _data(real).kind.lagged),
                "delayed BOLD in phase": 100 * (not _data(delayed.series, "bold").kind.lagged),
                "one person's band found": 100 * np.allclose(band, (0.02, 0.16), atol=0.02),
                "precision, a quarter filtered": score_paths(find(mixed), sample)["precision"],
            }
        )
    scores = _means("series", rows, *rows[0])
    return scores | {
        "ABIDE in phase": 100 * (not _data(designs.abide_cc200()[0], "bold").kind.lagged)
    }


def alone(given: Given) -> Scores:
    """Count real people who get a path between two regions, of which one is somebody else's."""
    people = _cni()
    pairs = (np.column_stack([one[:120, 0], other[:120, 1]]) for one, other in pairwise(people))
    found = [found_paths(SGIMME(signal="bold").fit([own]), "individual").any() for own in pairs]
    return {"one person, two unrelated regions: any path": 100 * np.mean(found)}


def cycles(given: Given) -> Scores:
    """Give the paths of a loop among three variables, and score their weights."""
    weights, scores = 0.4 * np.eye(4, 8, 4), {}
    weights[1, 0], weights[2, 1], weights[0, 2] = 0.5, 0.5, -0.5
    for length in (200, 25):
        series = run_process(np.array([weights] * 30), length, np.random.default_rng(given.seed))
        paths = SGIMME(paths="V2 ~ V1; V3 ~ V2; V1 ~ V3").fit(list(series)).paths_
        loop = paths.query("lag == 0 and level == 'group'")
        error = np.sqrt(np.mean((loop["beta"].abs() - 0.5) ** 2))
        scores[f"a loop, {length} points: error, of the weight"] = 100 * error / 0.5
    return scores


def drift(given: Given) -> Scores:
    """Score networks under a common drift, and count who is detrended for slow dynamics alone."""
    rng, rows = np.random.default_rng(given.seed), []
    for sample in (_sample(random_state=k, n_people=12) for k in given.seeds(8)):
        series = np.array(designs.arrays(sample))
        drifting = series + 3 * series.std(axis=1, keepdims=True) * np.linspace(0, 1, 200)[:, None]
        noise = rng.normal(size=(2, 30, 300, 6))
        slow = _data(list(0.3 * lfilter([1], [1, -0.9], noise[0], axis=1) + noise[1]))
        rows.append(score_paths(find(drifting), sample))
        rows[-1]["detrended without one"] = 100 * len(slow.prepared.trends) / 30
    return _means("drift", rows, "precision", "detrended without one")


def _random_effects(given: Given) -> Iterator[tuple[str, Scores]]:
    changes = {
        "60 points": {},
        "20 points": {"length": 20},
        "ratings": {"ratings": True},
        "3 people, 3 variables": {"n_people": 3, "p": 3},
    }
    for name, design in changes.items():
        for seed in given.seeds(4 if design.get("n_people") is None else 20):
            series, weights, partial = held_out.random_effects(seed, **design)
            networks = SGIMME().fit(series).networks_
            error = np.sqrt(np.mean((held_out.as_matrices(networks, 1) - weights) ** 2))
            covered = (held_out.coverage(networks, *own) for own in ((0, partial), (1, weights)))
            row = dict(zip(("covered at lag 0", "covered at lag 1"), covered, strict=True))
            yield name, {k: 100 * v for k, v in (row | {"error, of the SD": error / 0.1}).items()}


def _weights(given: Given) -> Iterator[tuple[str, Scores]]:
    for seed in given.seeds(6):
        sample = _sample(random_state=seed)
        paths = beside_true_weights(SGIMME().fit(sample.series), sample)
        own, shared = paths.query("level == 'individual'"), paths.query("level != 'individual'")
        covered = (shared["beta_std"] - shared["true"]).abs() < 1.96 * shared["se"]
        size = (own["beta_std"] * own["true"]).sum() / (own["true"] ** 2).sum()
        yield "paper", {"shared paths covered": 100 * covered.mean(), "own size": 100 * size}
        walks = np.random.default_rng(seed).normal(size=(20, 40, 4)).cumsum(axis=1)
        weights = held_out.as_matrices(SGIMME(detrend="none").fit(walks).networks_, 1)
        unstable = np.abs(np.linalg.eigvals(weights)).max(axis=1) >= 1
        yield "random walks", {"unstable": 100 * unstable.mean()}


def _held_out() -> Iterator[tuple[str, Scores]]:
    for name, people in (("CNI", _cni()), ("ABIDE", [x[:, :40] for x in _abide()])):
        training, test = held_out.thirds(people)
        own = held_out.as_matrices(SGIMME(signal="bold").fit(training).networks_, 0)
        yield name, {"R²": 100 * np.mean(list(map(held_out.r2_from_others, own, test)))}
    for name in held_out.DIARIES:
        for model, _, test in held_out_days(name):
            each = map(
                held_out.forecast_r2,
                held_out.as_matrices(model.networks_, 1),
                *zip(*test, strict=True),
            )
            yield name, {"forecast R²": 100 * np.nanmean(list(each), axis=0)[0]}


def model(given: Given) -> Scores:
    rows = [*_random_effects(given), *_weights(given), *_held_out()]
    table = pd.DataFrame({f"{name}: {k}": v for k, v in row.items()} for name, row in rows)
    return table.mean().to_dict()


def dimensions(given: Given) -> Scores:
    """Count the samples with a dimension, where the halves of a scan are two people's."""
    rng, found = np.random.default_rng(given.seed), []
    for _ in range(10):
        halves = [np.array_split(x, 2) for x in drawn_people(_cni(), 60, rng)]
        mixed = [[halves[k][0], halves[k - 1][1]] for k in range(len(halves))]
        found.append(len(SGIMME(signal="bold", subgroups=False).fit(mixed).dimension_summary_) > 0)
    return {"mixed halves: any dimension": 100 * np.mean(found)}


@cache
def _described(given: Given) -> list[tuple[str, ModelData, np.ndarray | None]]:
    """Return samples by design, with their true labels if they have subgroups."""
    rng, samples = np.random.default_rng(given.seed), []
    for seed in given.seeds(30):
        for kind in ("identical", "random", "gradient", "scaled", "noise", "spikes"):
            samples.append((kind, _data(designs.without_subgroups(kind, 30, seed)), None))
        for count in (6, 10):
            series = designs.without_subgroups("random", count, seed)
            samples.append((f"{count} people", _data(series), None))
        planted = with_planted_paths(drawn_people(_cni(), 90, rng))
        samples.append(("planted", _data(planted, "bold"), np.arange(90) % 2))
        for name, design in (
            ("paper", {"n_people": 25, "n_subgroups": 2 + seed % 3, "unequal": seed % 3 > 0}),
            ("pool of 8", {"pool": 8, "n_subgroups": 3}),
        ):
            sample = simulate_sgimme(random_state=seed, **design)
            samples.append((name, _data(sample.series), sample.labels))
        sample = simulate_sgimme(random_state=seed, n_people=90, n_timepoints=60)
        kept = np.argsort(sample.labels, kind="stable")[:50]
        few = [designs.arrays(sample)[k] for k in kept]
        samples.append(("5 of 50", _data(few), sample.labels[kept]))
    sample = simulate_sgimme(random_state=given.seed, n_people=1500)
    samples.append(("1,500 people", _data(sample.series), sample.labels))
    return samples


def subgroups(given: Given) -> Scores:
    rows = []
    for name, data, truth in _described(given):
        vars(data).pop("subgroups", None)  # the strengths stay cached
        labels = data.subgroups[1]
        if truth is None:
            rows.append({f"{name}: split": 100 * (labels.max() > 1)})
        else:
            rows.append({f"{name}: index": 100 * adjusted_rand(labels, truth)})
    return pd.DataFrame(rows).mean().to_dict()
