"""What a fitted model predicts, what it leaves over, and series that it would produce."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.series import Sample
from bids_sgimme.core.statistics import column_means
from bids_sgimme.gimme.inputs.layout import Layout
from bids_sgimme.gimme.inputs.rows import lagged_rows
from bids_sgimme.gimme.model.networks import Networks

BURN_IN = 200


@dataclass(frozen=True)
class FittedPerson:
    """One person's fitted model in the data's units, with their data."""

    name: str
    layout: Layout
    variables: list[str]
    runs: list[Floats]
    theta: Floats  #: (p, D)
    psi: Floats  #: (p, p)

    def _means(self, rows: Floats) -> Floats:
        """Return the means of the rows that the fit used: a run has intercepts of its own."""
        whole = rows[~np.isnan(rows).any(axis=1)]
        return column_means(whole if len(whole) > 1 else rows)

    def predictions(self, run: Floats) -> Floats:
        """Predict each target from its sources; NaN at the start and where one is missing."""
        rows = lagged_rows(run, self.variables, self.layout)
        means, missing = self._means(rows), np.isnan(rows)
        values = np.where(missing, 0.0, rows - means) @ self.theta.T + means[: len(self.theta)]
        if missing.any():
            values[missing.astype(float) @ np.abs(self.theta.T) > 0] = np.nan
        return np.vstack([np.full((len(run) - len(values), len(self.theta)), np.nan), values])

    def residuals(self, run: Floats) -> Floats:
        """Return the targets less their predictions."""
        targets = [self.variables.index(name) for name in self.layout.targets]
        residuals = run[:, targets] - self.predictions(run)
        return np.where(self.psi.diagonal() > 0, residuals, np.nan)

    def _effects(self) -> Floats:
        """Return (I − A)⁻¹, and refuse a process that does not settle."""
        p, lags = len(self.theta), self.layout.lags
        effects = np.linalg.inv(np.eye(p) - self.theta[:, :p]).astype(float)
        companion = np.eye(p * lags, k=-p)
        companion[:p] = effects @ self.theta[:, p : p * (lags + 1)]
        if np.abs(np.linalg.eigvals(companion)).max() >= 1:
            raise DataError(f"{self.name}: the model is not stationary, so it cannot be simulated.")
        return effects

    def simulate(self, run: Floats, length: int, rng: np.random.Generator) -> Floats:
        """Draw a run with this one's means and exogenous values, which repeat if need be."""
        layout, p, effects = self.layout, len(self.theta), self._effects()
        targets = [self.variables.index(name) for name in layout.targets]
        means = self._means(lagged_rows(run, self.variables, layout))
        filled = np.where(np.isnan(run), column_means(run), run)
        series = filled[np.arange(-BURN_IN, length) % len(run)]
        # Each column is a product of two values; the second is 1 unless it is a product.
        terms = [layout.products.get(column.name, (column, column)) for column in layout.columns]
        where = np.array([[self.variables.index(term.name) for term in pair] for pair in terms])
        back = np.array([[term.lag for term in pair] for pair in terms])
        product = np.array([column.name in layout.products for column in layout.columns])
        centre = column_means(run)[where] * (product & layout.center_products)[:, None]
        constant = self.psi.diagonal() == 0
        shocks = (
            rng.standard_normal((len(series), p))
            @ np.linalg.cholesky(self.psi + np.diag(constant)).T
        )
        shocks[:, constant] = 0.0
        shocks += means[:p] - self.theta @ means
        feedback = (product[:, None] & (back == 0) & np.isin(where, targets)).any()
        for t in range(layout.lags, len(series)):
            for _ in range(200):
                pair, before = series[t - back, where] - centre, series[t, targets]
                columns = pair[:, 0] * np.where(product, pair[:, 1], 1.0)
                series[t, targets] = now = effects @ (self.theta[:, p:] @ columns[p:] + shocks[t])
                if not feedback or not np.abs(now - before).max() > 1e-10 * np.abs(now).max():
                    break
            if not np.abs(now - means[:p]).max() <= 1e6 * np.sqrt(self.psi.max()):
                raise DataError(f"{self.name}: the model's products make its series explode.")
        return np.where(np.isnan(run).all(axis=0), np.nan, series[BURN_IN:])


def network_people(networks: Networks, sample: Sample) -> Iterator[FittedPerson]:
    """Write each network as regressions of every variable on the others and on the past."""
    layout, p = networks.design.layout, len(networks.design.layout.targets)
    own_products = [
        (i, j)
        for j, column in enumerate(layout.columns[p:])
        for i, target in enumerate(layout.columns[:p])
        if target in layout.products.get(column.name, ())
    ]
    for k, sd in enumerate(networks.sd):
        weights, precision = (own[0] for own in networks.autoregression(np.array([k])))
        if not (varies := sd[:p] > 0).all():
            kept = np.ix_(varies, varies)
            among_the_rest = np.linalg.inv(np.linalg.inv(precision)[kept])
            precision = np.eye(p)
            precision[kept] = among_the_rest
        for factor, product in own_products:  # which cannot predict the factor that it contains
            covariance = np.linalg.inv(precision)[factor]
            weights[:, product] -= covariance / covariance[factor] * weights[factor, product]
        rows = precision / precision.diagonal()[:, None]
        theta = np.hstack([np.eye(p) - rows, rows @ weights])
        # A variable's earlier values take its own units, or a short series could explode.
        units = np.r_[np.tile(sd[:p], layout.lags + 1), sd[p * (layout.lags + 1) :]]
        theta *= sd[:p, None] / np.where(units > 0, units, np.inf)
        psi = rows / precision.diagonal() * np.outer(sd[:p], sd[:p])
        yield FittedPerson(sample.ids[k], layout, sample.variables, sample.runs[k], theta, psi)


def portmanteau(runs: list[Floats], lags: int | None, fitted_lags: int) -> dict[str, Floats]:
    """Test each column for autocorrelation. No pair spans a gap or two runs."""
    count = (~np.isnan(np.concatenate(runs))).sum(axis=0)
    least = int(count.min(where=count > 0, initial=count.max()))
    if lags is None:
        lags = max(min(10, least // 5), fitted_lags + 1)
    elif lags <= fitted_lags:
        raise UsageError(f"lags must be above {fitted_lags}.")
    gap = np.full((lags, len(count)), np.nan)
    joined = np.concatenate([part for run in runs for part in (run - column_means(run), gap)])
    seen, values = ~np.isnan(joined), np.nan_to_num(joined)
    delays = range(1, lags + 1)
    squares = np.array([np.einsum("tj,tj->j", values[k:], values[:-k]) for k in delays]) ** 2
    power = (values**2).sum(axis=0)
    squares /= np.where((count > lags) & (power > 0), power, np.nan) ** 2
    pairs = np.array([(seen[k:] & seen[:-k]).sum(axis=0) for k in delays])
    ljung_box = count * (count + 2) * (squares / np.maximum(pairs, 1)).sum(axis=0)
    box_pierce, df = count * squares.sum(axis=0), np.full(len(count), lags - fitted_lags)
    return {
        "ljung_box": ljung_box,
        "df": df,
        "p": chdtrc(df, ljung_box),
        "box_pierce": box_pierce,
        "box_pierce_p": chdtrc(df, box_pierce),
    }


def whiteness_table(
    people: Iterable[FittedPerson], layout: Layout, lags: int | None = None
) -> pd.DataFrame:
    """One row per person and region. The degrees of freedom are the lags less the model's."""
    ids, tests, targets = [], [], layout.targets
    for own in people:
        ids.append(own.name)
        tests.append(portmanteau([own.residuals(run) for run in own.runs], lags, layout.lags))
    about = {
        "participant_id": [name for name in ids for _ in targets],
        "region": targets * len(ids),
    }
    names = ("ljung_box", "df", "p", "box_pierce", "box_pierce_p")
    return pd.DataFrame(about | {name: np.ravel([test[name] for test in tests]) for name in names})


def simulated_runs(
    network: FittedPerson, length: int | None, seed: int | np.random.Generator | None
) -> list[Floats]:
    """Draw each of a person's runs. A seed gives each id a stream of its own."""
    if isinstance(seed, int | np.integer):
        seed = np.random.default_rng([seed, *network.name.encode()])
    rng = np.random.default_rng(seed)
    return [
        network.simulate(run, length or len(run), rng) if len(run) else run for run in network.runs
    ]
