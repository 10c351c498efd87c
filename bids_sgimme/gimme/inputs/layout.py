"""Which columns a model has, and which paths are given, barred or open to the search."""

import difflib
import functools
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.core.errors import OptionError, UsageError
from bids_sgimme.core.limits import MAX_REGIONS
from bids_sgimme.core.messages import listed
from bids_sgimme.gimme.kernel.model import ABSENT, FIXED, FORCED
from bids_sgimme.settings.model import Modelling
from bids_sgimme.settings.syntax import Statement, prior_paths

#: Residual covariances and fixed values tie all rows together, at a cost that grows as p⁵.
MAX_GENERAL_COLUMNS = 120
MAX_COLUMNS = 2 * MAX_REGIONS


class Term(NamedTuple):
    """A variable at a lag."""

    name: str
    lag: int

    def __str__(self) -> str:
        return self.name + ("" if self.lag == 0 else "lag" if self.lag == 1 else f"lag{self.lag}")


@dataclass(frozen=True)
class Layout:
    """The p targets are the first of D columns; their lags follow, then all that is exogenous.

    A cell (i, j) is the path from column j to target i. Where residuals may covary there are p
    more columns, and cell (i, D + k), with i < k, is the covariance of targets i and k.
    """

    targets: list[str]
    lags: int
    columns: list[Term]
    products: dict[str, tuple[Term, Term]]
    center_products: bool
    start: Codes  #: (p, width) the level of each cell before any search
    fixed: Floats  #: (p, width) the values of the FIXED cells, in the data's units
    allowed: Flags  #: (p, width) the cells that a search may free

    @functools.cached_property
    def nodes(self) -> list[str]:
        """The targets, then the exogenous variables and the products."""
        return list(dict.fromkeys(column.name for column in self.columns))

    @functools.cached_property
    def variables(self) -> list[str]:
        """The nodes that are read from the series: all but the products."""
        return [name for name in self.nodes if name not in self.products]

    @functools.cached_property
    def node(self) -> Ints:
        """The source of each column of cells, as a position in ``nodes``."""
        position = {name: k for k, name in enumerate(self.nodes)}
        more = range(len(self.targets) if self.has_covariances else 0)
        return np.array([*(position[column.name] for column in self.columns), *more])

    @functools.cached_property
    def lag(self) -> Ints:
        """The lag of each column of cells."""
        more = [0] * len(self.targets) if self.has_covariances else []
        return np.array([column.lag for column in self.columns] + more)

    @property
    def has_covariances(self) -> bool:
        """Whether residuals may covary."""
        return self.start.shape[1] > len(self.columns)

    @functools.cached_property
    def is_paired(self) -> bool:
        """Whether the columns are just the targets and their previous values."""
        return self.lags == 1 and self.nodes == self.targets

    @functools.cached_property
    def is_general(self) -> bool:
        """Whether fits need the general kernel even where no cell is missing."""
        return self.has_covariances or bool((self.start == FIXED).any())

    @functools.cached_property
    def order(self) -> Ints:
        """The cells, counted along the rows, as ties are broken: paths before covariances."""
        cells = np.arange(self.start.size)
        return np.argsort(cells % self.start.shape[1] >= len(self.columns), kind="stable")

    @property
    def n_candidates(self) -> int:
        """The number of tests that a correction allows for. R counts a covariance twice."""
        return max(int(self.allowed.sum() + self.allowed[:, len(self.columns) :].sum()), 1)

    def units(self, sd: Floats) -> Floats:
        """Return what takes each cell to the data's units, from the columns' SDs, shape (N, D)."""
        own = sd[:, : len(self.targets)]
        sources = np.hstack([1 / sd, own]) if self.has_covariances else 1 / sd
        return own[:, :, None] * sources[:, None]

    def spell(self, target: int, column: int) -> str:
        """Return a cell in lavaan's syntax."""
        if column < len(self.columns):
            return f"{self.targets[target]} ~ {self.columns[column]}"
        return f"{self.targets[target]} ~~ {self.targets[column - len(self.columns)]}"


def unknown_variable(name: str, setting: str, known: list[str]) -> UsageError:
    """Return the error for a setting that names a variable which does not exist."""
    lowered = {other.lower(): other for other in known}
    close = difflib.get_close_matches(name.lower(), lowered, 1, 0.75)
    hint = f"Did you mean {lowered[close[0]]}? " if close else ""
    names = listed(known, 20)
    return OptionError(f"{setting}: there is no variable {name}. {hint}The variables are {names}.")


def _term(text: str, setting: str, known: list[str]) -> Term:
    text = text.strip()
    lagged = re.fullmatch(r"(.+)lag([1-9]\d{0,5})?", text)
    if text in known:
        return Term(text, 0)
    if lagged and lagged[1] in known:
        return Term(lagged[1], int(lagged[2] or 1))
    raise unknown_variable(text, setting, known)


def _products(variables: list[str], settings: Modelling) -> dict[str, tuple[Term, Term]]:
    products: dict[str, tuple[Term, Term]] = {}
    for text in settings.products:
        first, second = (_term(part, "products", variables) for part in text.split("*"))
        name = f"{first}_by_{second}"
        if name in variables or {first, second} in map(set, products.values()):
            raise OptionError(f"products: {name} is there twice. Give it once.")
        if max(first.lag, second.lag) > settings.lags:
            raise OptionError(f"products: {text} looks back more than lags, {settings.lags}.")
        if {first.name, second.name} & set(settings.outcome):
            raise OptionError(f"products: {text} would make an outcome predict. Leave one out.")
        products[name] = (first, second)
    return products


def _cell(statement: Statement, layout: Layout, variables: list[str]) -> tuple[int, int]:
    """Return the cell that a prior path names."""
    known = list(dict.fromkeys([*variables, *layout.products]))
    right = statement.right
    if "*" in right and right not in known:
        factors = {_term(part, "paths", known) for part in right.split("*")}
        right = next((k for k, pair in layout.products.items() if set(pair) == factors), right)
    target, source = _term(statement.left, "paths", known), _term(right, "paths", known)
    p = len(layout.targets)
    if target not in layout.columns[:p]:
        problem = f"leads into {target}, which is lagged or exogenous and cannot be predicted"
    elif source == target:
        problem = "joins a variable to itself"
    elif source not in layout.columns:
        problem = f"needs {source}, which the model lacks (see lags, and '&lag' in exogenous)"
    elif statement.operator == "~":
        return layout.columns.index(target), layout.columns.index(source)
    elif source not in layout.columns[:p]:
        problem = f"needs the residual of {source}, and only predicted variables have one"
    else:
        first, second = sorted(map(layout.columns.index, (target, source)))
        return first, len(layout.columns) + second
    raise OptionError(f"paths: {statement} {problem}. Correct it or leave it out.")


def _apply_priors(layout: Layout, variables: list[str], settings: Modelling) -> None:
    """Free, fix or bar the cells that the user names."""
    given: dict[tuple[int, int], Statement] = {}
    for statement in prior_paths(settings.paths):
        cell = _cell(statement, layout, variables)
        if given.setdefault(cell, statement).value != statement.value:
            raise OptionError(f"paths: {given[cell]} contradicts {statement}. Keep one of them.")
        if statement.value == 0:
            if cell[1] < layout.start.shape[1]:
                layout.start[cell], layout.allowed[cell] = ABSENT, False
            continue
        if statement.operator == "~" and (reason := _barred(layout, settings, *cell)):
            raise OptionError(f"paths: {statement} {reason}. Leave one of the two out.")
        layout.start[cell] = FORCED if statement.value is None else FIXED
        layout.fixed[cell], layout.allowed[cell] = statement.value or 0.0, False


def _barred(layout: Layout, settings: Modelling, target: int, column: int) -> str | None:
    """Say why the settings rule a path out, if they do."""
    source, name = layout.columns[column], layout.targets[target]
    if source.name in settings.outcome and source.name != name:
        return f"comes from {source.name}, and an outcome predicts nothing else"
    if settings.model == "var" and column < len(layout.targets):
        return "is contemporaneous, and model 'var' has no such paths"
    if Term(name, 0) in layout.products.get(source.name, ()):
        return "would predict a variable from a product that contains it"
    return None


def _columns(variables: list[str], settings: Modelling) -> tuple[list[str], list[Term]]:
    inputs, lags = settings.inputs, range(settings.lags + 1)
    roles = {"convolve": settings.convolve, "exogenous": inputs, "outcome": settings.outcome}
    for setting, names in roles.items():
        for name in names:
            if name not in variables:
                raise unknown_variable(name, setting, variables)
    targets = [name for name in variables if name not in inputs]
    if len(targets) < 2:
        raise OptionError("A network needs two variables that are not exogenous. Name fewer.")
    columns = [Term(name, lag) for lag in lags for name in targets]
    for name in sorted(inputs, key=variables.index):
        columns += [
            Term(name, lag) for lag in lags if not lag or f"{name}&lag" in settings.exogenous
        ]
    return targets, columns


def build_layout(variables: list[str], settings: Modelling) -> Layout:
    """Apply the settings to these variables, and refuse those that cannot apply."""
    targets, columns = _columns(variables, settings)
    products = _products(variables, settings)
    columns += [Term(name, 0) for name in products]
    p, size = len(targets), len(columns)
    covary = settings.model != "usem" or any(
        statement.operator == "~~" and statement.value != 0
        for statement in prior_paths(settings.paths)
    )
    start = np.zeros((p, size + p if covary else size), np.int8)
    allowed = np.ones(start.shape, bool)
    own = np.arange(p)
    allowed[own, own] = False
    if covary:
        allowed[:, size:] = (own[:, None] < own) & (settings.model != "usem")
    for lag in range(1, settings.lags + 1) if settings.ar else ():
        start[own, lag * p + own], allowed[own, lag * p + own] = FORCED, False
    fixed, centre = np.zeros(start.shape), settings.centers_products
    layout = Layout(targets, settings.lags, columns, products, centre, start, fixed, allowed)
    if settings.outcome or settings.model == "var" or products:
        for target, column in np.argwhere(allowed[:, :size]).tolist():
            allowed[target, column] = not _barred(layout, settings, target, column)
    _apply_priors(layout, variables, settings)
    most = MAX_GENERAL_COLUMNS if layout.is_general else MAX_COLUMNS
    if size > most:
        kind = "with residual covariances or fixed values " if layout.is_general else ""
        raise OptionError(
            f"A model {kind}takes at most {most} columns, lagged ones included, and this one has "
            f"{size}. Choose fewer regions or fewer lags."
        )
    return layout


@functools.cache
def plain_layout(p: int) -> Layout:
    """Return the layout of the default settings. It is shared, so do not change it."""
    return build_layout([f"V{k + 1}" for k in range(p)], Modelling())
