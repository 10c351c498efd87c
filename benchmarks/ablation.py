"""What each rule of the default search is worth: switch it off, and score the search again.

python -m benchmarks.ablation [RULE...] [--seed N] [--feedback FOLDER]

Each line gives the scores, in %, that the rule moves by half a point or more.
"""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from bids_sgimme import SGIMME
from bids_sgimme.simulate import simulate_bold, simulate_sgimme
from tests.gimme import designs, false_directions
from tests.gimme.scoring import (
    count_arrows,
    find,
    found_by,
    found_paths,
    percent,
    score_edges,
    score_paths,
)

Scores = dict[str, float]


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


def unfiltered(options: argparse.Namespace) -> Scores:
    scores, small = {}, {"n_people": 25, "n_subgroups": 4}
    conditions = {"paper": small, "half strength": {"strength": 0.25}}
    conditions |= {f"{length} points": {"n_timepoints": length} for length in (60, 32)}
    for name, design in conditions.items():
        rows = []
        for k in range(4):
            sample = simulate_sgimme(random_state=options.seed + k, **design)
            model = SGIMME().fit(sample.series)
            group = (sample.levels == 0) & (sample.weights < 0.55) & (sample.weights != 0)
            level = {"group level": percent(group, found_paths(model, "group"))}
            rows.append(score_paths(found_by(model), sample) | level)
        scores |= _means(name, rows, "recall", "precision", "supported precision", "group level")
    return scores


def diaries(options: argparse.Namespace) -> Scores:
    scores = {}
    for kind in ("one-way", "feedback", "ratings", "heavy-tailed", "hidden"):
        samples = [false_directions.diary(kind, options.seed + k, count=40) for k in range(8)]
        scores |= _arrows(kind, samples, "generic")
    return scores


def filtered(options: argparse.Namespace) -> Scores:
    scores, seeds = {}, range(options.seed, options.seed + 10)
    for seconds, count in ((2.0, 4), (0.8, 10)):  # the second varies more between samples
        samples = [simulate_sgimme(random_state=k, n_timepoints=300) for k in seeds[:count]]
        series = ([designs.band_pass(x, seconds) for x in designs.arrays(s)] for s in samples)
        rows = [score_paths(find(own), s) for own, s in zip(series, samples, strict=True)]
        scores |= _means(f"TR {seconds}", rows, "recall", "precision")
    return scores


def pairs(options: argparse.Namespace) -> Scores:
    rows, design = [], {"n_people": 30, "n_subgroups": 1, "individual_paths": 2}
    for k in range(6):
        sample = simulate_bold(random_state=options.seed + k, n_timepoints=600, **design)
        rows.append(score_edges(find(sample.series, signal="bold"), sample.weights[..., :10] != 0))
    scores = _means("BOLD", rows, "edges found", "edges true")
    series, edges = designs.feedback("Network4_amp")
    scores |= _means("feedback", [score_edges(find(series, signal="bold"), edges)], "edges true")
    people = [values[:, :20] for values in designs.abide_cc200()[0][::4]]
    own = found_paths(SGIMME(signal="bold").fit(people), "individual")
    return scores | {"ABIDE: own pairs in 100 people": 100 * own.sum() / len(own)}


@functools.cache
def _bold_samples(seed: int, folder: Path) -> dict[str, list[tuple[np.ndarray, np.ndarray]]]:
    kinds = ("hidden", "symmetric", "global")
    return {
        "feedback": [designs.feedback(own.name, folder) for own in sorted(folder.glob("data/*"))],
        "changing": list(designs.changing_couplings()),
    } | {kind: [false_directions.bold(kind, seed + k) for k in range(4)] for kind in kinds}


def bold(options: argparse.Namespace) -> Scores:
    sets = _bold_samples(options.seed, options.feedback).items()
    return {k: v for name, own in sets for k, v in _arrows(name, own, "bold").items()}


def _passes(moments: tuple[np.ndarray, ...]) -> np.ndarray:
    return np.ones(moments[0].shape[1], bool)


SEARCH = "refined.dynamic.DynamicSearch"
#: By rule: where it is, what switches it off, and the designs that it could matter to.
RULES: dict[str, tuple[str, object, list[Callable[[argparse.Namespace], Scores]]]] = {
    "small sample": ("refined.pooling.SMALL_SAMPLE", 0.0, [unfiltered, filtered]),
    "starting sizes": ("refined.dynamic.STARTING_SIZES", (0.1,), [unfiltered, filtered]),
    "reversal": (f"{SEARCH}._reversed", lambda *given: given[-1], [unfiltered]),
    "restarts": ("refined.dynamic.MAX_RESTARTED", 0, [filtered]),
    "restart size": ("refined.dynamic.RESTART_SIZE", 0.2, [filtered]),
    "narrow band": ("refined.dynamic.NARROW_BAND", 0.0, [filtered]),
    "contrast": ("refined.method.FOUND_CONTRAST", 0.0, [unfiltered, filtered]),
    "second gain": ("refined.method.with_residual_gains", lambda own, _: own, [filtered]),
    "autoregressions": ("refined.gains.AUTOREGRESSIONS", (0.0,), [filtered]),
    "their prior": ("refined.likelihood.AUTOREGRESSION_SD", 10.0, [filtered]),
    "taper": ("inputs.spectra.TAPER", 1e-6, [filtered]),
    "floor": ("inputs.spectra.FLOOR", 1e-6, [filtered, pairs]),
    "separation": ("refined.static._inseparable", lambda *_: True, [pairs]),
    "null spread": ("refined.static.null_spread", lambda *_: 1.0, [pairs]),
    "robust errors": ("refined.forecasts._robust_ratio", lambda r, p: 1 + 0 * r[:p], [diaries]),
    "both ways": ("refined.forecasts.MAX_RETURN", 1e6, [diaries]),
    "own both ways": ("refined.forecasts.OWN_CHECK_T", np.inf, [diaries]),
    "own reversal": ("refined.forecasts.OWN_REVERSAL", -np.inf, [unfiltered, diaries]),
    "misfit": ("refined.forecasts.MAX_MISFIT", 1e6, [diaries]),
} | {
    check: (f"refined.skew._{check.replace(' ', '_')}", _passes, [bold])
    for check in ("strong", "no hidden cause", "not symmetric", "steady", "not global")
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", default=list(RULES))
    parser.add_argument("--seed", type=int, default=700_000)
    parser.add_argument("--feedback", type=Path, default=designs.FEEDBACK)
    options = parser.parse_args()
    with_every_rule = functools.cache(lambda part: part(options))
    for rule in options.rules:
        place, off, parts = RULES[rule]
        before = pd.concat(pd.Series(with_every_rule(part)) for part in parts)
        with mock.patch(f"bids_sgimme.gimme.{place}", off):
            after = pd.concat(pd.Series(part(options)) for part in parts)
        moved = before.index[(after - before).abs() >= 0.5]
        changes = (f"{name} {before[name]:.1f} → {after[name]:.1f}" for name in moved)
        print(f"Without {rule}: {'; '.join(changes) or 'no change'}", flush=True)


if __name__ == "__main__":
    main()
