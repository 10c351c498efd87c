"""What each rule and constant of the default is worth: switch it off, and score again.

python -m benchmarks.ablation [RULE...] [--seed N] [--feedback FOLDER]

Each line gives the scores, in %, that the rule moves by half a point or more. A rule is scored
only on the parts of ``ablation_designs`` that can reach it.
"""

import argparse
import functools
import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks import ablation_designs as on
from bids_sgimme.gimme.evidence.existence import find_gap
from tests.gimme import designs

PACKAGE, SEARCH = "bids_sgimme.gimme", "refined.dynamic.DynamicSearch"
BANDS = [on.filtered, on.pairs]


def _passes(moments: tuple[np.ndarray, ...]) -> np.ndarray:
    return np.ones(moments[0].shape[1], bool)


#: By rule: where it is, what switches it off, and the designs that it could matter to.
RULES: dict[str, tuple[str, object, list[Callable[..., on.Scores]]]] = {
    # What the series are
    "Bartlett": ("description.smoothness", lambda s, *_: np.ones(len(s.ids)), [on.kinds]),
    "stop band": ("inputs.spectra.STOP_BAND", 1e-3, BANDS),
    "out of phase": ("inputs.series_kind.MIN_OUT_OF_PHASE", 0.0, [on.kinds]),
    "beyond delays": ("inputs.series_kind.MIN_BEYOND_DELAYS", 0.0, [on.kinds]),
    "delays": ("inputs.series_kind._without_delays", lambda own: own, [on.kinds]),
    "bridge": ("inputs.spectra._bridge", lambda *_: None, [on.censored]),
    "taper": ("inputs.spectra.TAPER", 1e-6, [on.filtered]),
    "floor": ("inputs.spectra.FLOOR", 1e-6, BANDS),
    "smoothing": ("inputs.spectra.BIN", 0.0, [*BANDS, on.alone]),
    "trends": ("inputs.trends.trend_degrees", lambda s, _: np.zeros(len(s.ids), int), [on.drift]),
    "slow dynamics": ("inputs.trends.NEXT_SLOWEST", np.zeros(1), [on.drift]),
    # The model
    "own connections": ("model.pooling._own_probability", lambda own, *_: 0 * own, [on.model]),
    "moderated spread": ("model.pooling._moderated", lambda own, _: own.clip(1e-6), [on.model]),
    "rare values": ("model.correlations.USUAL_KURTOSIS", 1e6, [on.model]),
    "usual kurtosis": ("model.correlations.USUAL_KURTOSIS", 1.0, [on.model]),
    "measured noise": ("description.PRIOR_DIFFERENCES", 1e12, [on.model]),
    "prior differences": ("description.PRIOR_DIFFERENCES", 1e-9, [on.model]),
    "largest root": ("model.networks.MAX_ROOT", 1e6, [on.model]),
    "cycles": ("model.networks.CYCLE_STEPS", 0, [on.cycles]),
    "least reliability": ("model.dimensions.MIN_RELIABILITY", 0.0, [on.dimensions]),
    # Subgroups
    "tails": ("evidence.existence.FOR_TAILS", 1e-9, [on.subgroups]),
    "third next": ("evidence.existence.NEXT", (1,), [on.subgroups]),
    "weakest component": ("evidence.existence.WEAKEST", 0.0, [on.subgroups]),
    "most components": ("evidence.existence.MAX_COMPONENTS", 11, [on.subgroups]),
    "fewest tested": ("evidence.existence.FEWEST_TESTED", 4, [on.subgroups]),
    "uncorrelated draws": (
        "subgroups.find_gap",
        functools.partial(find_gap, uncorrelated=False),
        [on.subgroups],
    ),
    "fewest in a subgroup": ("subgroups.FEWEST", 1, [on.subgroups]),
    "nearest subgroup": ("subgroups.NEAREST", 0.0, [on.subgroups]),
    "attenuation": ("subgroups.ATTENUATION", np.inf, [on.subgroups]),
    "causes": ("subgroups._cause", lambda *_: None, [on.subgroups]),
    "contrast": ("refined.method.FOUND_CONTRAST", 0.0, [on.unfiltered, on.filtered]),
    # Paths
    "least size": ("refined.pooling.MIN_SIZE", 0.01, [on.pairs, on.diaries]),
    "prior degrees": ("refined.pooling.PRIOR_DEGREES", 1e-3, [on.unfiltered, on.chance]),
    "families": ("refined.pooling.family_means", lambda own, _: own, [on.chance]),
    "small sample": ("refined.pooling.SMALL_SAMPLE", 0.0, [on.unfiltered, on.filtered]),
    "first penalty": ("refined.dynamic.MIN_PENALTY", 0.0, [on.unfiltered, on.filtered]),
    "starting sizes": ("refined.dynamic.STARTING_SIZES", (0.1,), [on.unfiltered]),
    "reversal": (f"{SEARCH}._reversed", lambda *given: given[-1], [on.unfiltered]),
    "restarts": ("refined.dynamic.MAX_RESTARTED", 0, [on.filtered]),
    "restart size": ("refined.dynamic.RESTART_SIZE", 0.2, [on.filtered]),
    "narrow band": ("refined.dynamic.NARROW_BAND", 0.0, [on.filtered]),
    "second gain": ("refined.method.with_residual_gains", lambda own, _: own, [on.filtered]),
    "autoregressions": ("refined.gains.AUTOREGRESSIONS", (0.0,), [on.filtered]),
    "their prior": ("refined.likelihood.AUTOREGRESSION_SD", 10.0, [on.filtered]),
    "separation": ("refined.static._inseparable", lambda *_: True, [on.pairs]),
    "null spread": ("refined.static.null_spread", lambda *_: 1.0, [on.pairs]),
    # Directions
    "robust errors": ("refined.forecasts._robust_ratio", lambda r, p: 1 + 0 * r[:p], [on.diaries]),
    "beyond the others": (
        "refined.forecasts._beyond_the_others",
        lambda partial, held: abs(partial[held]),
        [on.diaries],
    ),
    "both ways": ("refined.forecasts.CHECK_LEVEL", 0.0, [on.diaries]),
    "size of the return": ("refined.forecasts.MAX_RETURN", 0.0, [on.unfiltered, on.diaries]),
    "level of the return": ("refined.forecasts.CHECK_LEVEL", 1.0, [on.unfiltered, on.diaries]),
    "own both ways": ("refined.forecasts.OWN_CHECK_T", np.inf, [on.diaries]),
    "own reversal": ("refined.forecasts.OWN_REVERSAL", -np.inf, [on.unfiltered, on.diaries]),
    "misfit": ("refined.forecasts.MAX_MISFIT", 1e6, [on.diaries]),
    "level of directions": ("refined.pooling.DIRECTION_LEVEL", 0.05, [on.diaries, on.bold]),
    "least correlation": ("refined.skew.MIN_CORRELATION", 0.0, [on.bold]),
    "share of the skew": ("refined.skew.MIN_SKEW_SHARE", 1.0, [on.bold]),
} | {
    check: (f"refined.skew._{check.replace(' ', '_')}", _passes, [on.bold])
    for check in ("no hidden cause", "not symmetric", "steady", "not global")
}


def replaced(place: str, value: object) -> ExitStack:
    """Replace a name where it is defined, and in each module that imported it."""
    (home, name), stack = f"{PACKAGE}.{place}".rsplit(".", 1), ExitStack()
    original = getattr(resolve_name(home), name)
    modules = (module for key, module in sys.modules.items() if key.startswith(PACKAGE))
    for owner in {resolve_name(home), *modules}:
        if getattr(owner, name, None) is original:
            stack.enter_context(mock.patch.object(owner, name, value))
    return stack


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", default=list(RULES))
    parser.add_argument("--seed", type=int, default=700_000)
    parser.add_argument("--feedback", type=Path, default=designs.FEEDBACK)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    given = on.Given(options.seed, options.feedback)
    with_every_rule = functools.cache(lambda part: part(given))
    for rule in options.rules:
        place, off, parts = RULES[rule]
        before = pd.concat(pd.Series(with_every_rule(part)) for part in parts)
        with replaced(place, off):
            after = pd.concat(pd.Series(part(given)) for part in parts)
        moved = before.index[(after - before).abs() >= 0.5]
        changes = (f"{name} {before[name]:.1f} → {after[name]:.1f}" for name in moved)
        print(f"Without {rule}: {'; '.join(changes) or 'no change'}", flush=True)


if __name__ == "__main__":
    main()
