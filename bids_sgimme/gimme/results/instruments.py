"""The final estimates of latent-variable GIMME, by model-implied instrumental variables.

Factor scores hold measurement error, which shrinks their paths. Here each factor is replaced by
its scaling indicator, and its other indicators, whose errors are their own, are the instruments.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bids_sgimme.core.compiled import Codes, Flags, Floats
from bids_sgimme.gimme.analysis import Analysis
from bids_sgimme.gimme.inputs.latent import Factor, Instrumented, two_stage
from bids_sgimme.gimme.inputs.rows import centred, lagged_rows
from bids_sgimme.gimme.kernel.assess import WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT, FIXED
from bids_sgimme.gimme.published import PublishedAnalysis
from bids_sgimme.settings.syntax import measurement_model


def loading_table(analysis: Analysis) -> pd.DataFrame:
    """One row per person and indicator."""
    model, rows = measurement_model(analysis.data.settings.latent), []
    for name in analysis.data.people.ids:
        for factor, fit in analysis.data.prepared.factors[name].items():
            shared = fit.variance * fit.loadings**2
            columns = (model[factor], fit.loadings, fit.errors, shared / (shared + fit.unique))
            rows += [(name, factor, *row) for row in zip(*columns, strict=True)]
    names = ["participant_id", "factor", "indicator", "loading", "loading_se", "r2"]
    return pd.DataFrame(rows, columns=names)


def _entangled(level: Codes, size: int) -> Flags:
    """Say, for each target j and i, whether j is correlated with the residual of i."""
    p = len(level)
    reach, linked = (level[:, :p] != ABSENT) | np.eye(p, dtype=bool), np.eye(p, dtype=bool)
    for _ in range(p.bit_length()):
        reach = reach @ reach
    if level.shape[1] > size:
        linked |= (level[:, size:] != ABSENT) | (level[:, size:] != ABSENT).T
    return reach @ linked


def _stand_ins(analysis: Analysis, k: int) -> list[list[Floats]]:
    """Return, per run and column, its scaling indicator and then the others, or just itself."""
    layout, prepared, name = (
        analysis.data.layout,
        analysis.data.prepared,
        analysis.data.sample.ids[k],
    )
    model, source = measurement_model(analysis.data.settings.latent), prepared.indicators
    assert source is not None
    factors: dict[str, Factor] = prepared.factors[name]
    runs = []
    for raw, run in zip(
        source.runs[source.ids.index(name)], analysis.data.sample.runs[k], strict=True
    ):
        rows, columns = lagged_rows(run, analysis.data.sample.variables, layout), []
        for j, term in enumerate(layout.columns):
            own = rows[:, [j]]
            if term.name in model:
                at = [source.variables.index(indicator) for indicator in model[term.name]]
                at.insert(0, at.pop(factors[term.name].scaling))
                own = raw[layout.lags - term.lag :, at][: len(rows)]
            columns.append(own)
        runs.append(columns)
    return runs


def _equation(analysis: Analysis, runs: list[list[Floats]], level: Codes, i: int) -> Instrumented:
    p, size = len(level), len(analysis.data.layout.columns)
    sources = np.flatnonzero(level[i, :size] != ABSENT)
    free = sources[level[i, sources] != FIXED]
    tainted = np.append(_entangled(level, size)[:, i], np.zeros(size - p, bool))
    # A source inside a feedback loop cannot vouch for itself; the past and the inputs can.
    helpers = np.flatnonzero(~tainted) if tainted[free].any() else free
    blocks = []
    for columns in runs:
        outcome = columns[i][:, :1] - sum(
            analysis.data.layout.fixed[i, j] * columns[j][:, :1] for j in set(sources) - set(free)
        )
        instruments = [
            columns[j][:, int(j in sources and columns[j].shape[1] > 1) :] for j in helpers
        ]
        block = np.hstack([outcome, *(columns[j][:, :1] for j in free), *instruments])
        blocks.append(block[~np.isnan(block).any(axis=1)])
    rows = centred(blocks, blocks[0].shape[1])
    return two_stage(rows[:, 0], rows[:, 1 : len(free) + 1], rows[:, len(free) + 1 :])


def latent_path_table(analysis: PublishedAnalysis) -> pd.DataFrame:
    """One row per person and free path, in the units of the scaling indicators."""
    cohort, layout, rows = analysis.cohort, analysis.data.layout, []
    for k in cohort.assess(cohort.everyone, WEIGHTS).tolist():
        runs, level = _stand_ins(analysis, k), cohort.level[k]
        for i, target in enumerate(layout.targets):
            free = np.flatnonzero(~np.isin(level[i, : len(layout.columns)], (ABSENT, FIXED)))
            if len(free):
                fit = _equation(analysis, runs, level, i)
                for j, beta, error in zip(free, fit.estimates, fit.errors, strict=True):
                    source, lag = layout.columns[j]
                    test = (beta, error, 2 * ndtr(-abs(beta / error)), *fit[2:])
                    rows.append((analysis.data.sample.ids[k], source, target, lag, *test))
    names = ["participant_id", "source", "target", "lag", "beta", "beta_se", "p"]
    return pd.DataFrame(rows, columns=[*names, "sargan", "sargan_df", "sargan_p"])
