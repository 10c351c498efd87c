"""Settings of the model and of its search, beyond the paper's."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_sgimme.core.errors import UsageError
from bids_sgimme.settings.base import POSITIVE, PROBABILITY, SHARE, Section, option, whole
from bids_sgimme.settings.syntax import measurement_model, number_in, prior_paths

MAX_LAGS = 10
METHODS = (
    *("walktrap", "infomap", "louvain", "edge-betweenness"),
    *("label-prop", "fast-greedy", "leading-eigen", "spinglass"),
)


def _texts(name: str, value: Any) -> tuple[str, ...]:
    """Take None, one text or several."""
    several = isinstance(value, Iterable) and not isinstance(value, str)
    texts = tuple(value) if several else () if value is None else (value,)
    if not all(isinstance(text, str) for text in texts):
        raise UsageError(f"{name} must be text, or a list of texts, not {value!r}.")
    return tuple(dict.fromkeys(map(str, texts)))


@dataclass(frozen=True)
class Modelling(Section):
    """The model and its search."""

    model: str = option(
        "usem",
        "How regions relate within a time point: by directed paths (usem), by residual "
        "covariances (var), or by whichever fits better (hybrid).",
        choices=("usem", "hybrid", "var"),
    )
    lags: int = option(
        1,
        "How many earlier time points may predict the present one.",
        rule=whole(1, MAX_LAGS),
        metavar="N",
    )
    ar: bool = option(True, "Give everyone the autoregressive paths, without a test.")
    paths: str | None = option(
        None,
        "Prior paths in lavaan's syntax: free ('V2 ~ V1'), fixed ('V3 ~ 0.5*V4lag') or forbidden "
        "('V4 ~ 0*V3'), separated by semicolons.",
        metavar="SYNTAX",
    )
    exogenous: tuple[str, ...] = option(
        (),
        "Variables that may predict others, and that nothing predicts. 'NAME&lag' adds their "
        "lagged values.",
        metavar="NAME",
    )
    outcome: tuple[str, ...] = option(
        (), "Variables that may be predicted, and that predict no others.", metavar="NAME"
    )
    products: tuple[str, ...] = option(
        (),
        "Products to add as exogenous variables, such as 'V1*task' or 'V1lag*V2'.",
        metavar="A*B",
    )
    center_products: bool | None = option(
        None,
        "Centre variables before they are multiplied. Default: on, unless --as-published is given "
        "without --convolve.",
    )
    detrend: str = option(
        "auto",
        "The trend to remove from each person's series. 'auto' removes a linear or quadratic one "
        "where a test finds it, and nothing with --as-published.",
        choices=("auto", "linear", "quadratic", "none"),
    )
    zscore: bool = option(False, "Scale each person's variables to unit variance first.")
    convolve: tuple[str, ...] = option(
        (),
        "Events to convolve with each person's own response and add as exogenous variables: "
        "columns of 0 and 1 or, in the app, values of trial_type in events.tsv.",
        metavar="NAME",
    )
    response_length: float = option(
        16.0,
        "Length of the haemodynamic response that --convolve estimates.",
        rule=POSITIVE,
        metavar="SECONDS",
    )
    missing: str = option(
        "auto",
        "What to do with rows that have missing values. 'auto' keeps a row that lacks only some "
        "cells, and takes an empty row as a gap. 'fiml' has the published search use "
        "full-information maximum likelihood for both. 'drop' takes every incomplete row as a "
        "gap.",
        choices=("auto", "fiml", "drop"),
    )
    scope: str = option(
        "group",
        "Search shared paths first (group), each person alone (individual, as indSEM), or one "
        "model of everyone's series (pooled, as aggSEM).",
        choices=("group", "individual", "pooled"),
    )
    group_correction: str = option(
        "people",
        "Correction for multiple tests in the published group and subgroup searches: "
        "Bonferroni's, by the number of 'people' or of candidate 'paths'; 'fdr'; or a number, "
        "which is then the level of each test.",
        metavar="HOW",
    )
    individual_correction: str = option(
        "bonferroni",
        "Correction for multiple tests in each person's published search.",
        choices=("bonferroni", "fdr"),
    )
    direction_cutoff: float = option(
        0.0,
        "In the published search, the share of people for whom a shared contemporaneous path must "
        "fit better than its reverse.",
        rule=SHARE,
        metavar="SHARE",
    )
    rmsea_cutoff: float = option(
        0.05, "Highest RMSEA that counts as excellent fit.", rule=SHARE, metavar="X"
    )
    srmr_cutoff: float = option(
        0.05, "Highest SRMR that counts as excellent fit.", rule=SHARE, metavar="X"
    )
    nnfi_cutoff: float = option(
        0.95, "Lowest NNFI that counts as excellent fit.", rule=SHARE, metavar="X"
    )
    cfi_cutoff: float = option(
        0.95, "Lowest CFI that counts as excellent fit.", rule=SHARE, metavar="X"
    )
    n_excellent: int = option(
        2,
        "How many of those four indices must be excellent to end a person's published search.",
        rule=whole(1, 4),
        metavar="N",
    )
    subgroup_method: str = option(
        "walktrap", "How the published search clusters people into subgroups.", choices=METHODS
    )
    subgroup_features: str = option(
        "all",
        "Which paths count towards two people's similarity in the published search.",
        choices=("all", "lagged", "contemporaneous"),
    )
    similarity_threshold: str = option(
        "lowest",
        "How similarities are thinned before clustering. 'lowest' subtracts the lowest from all. "
        "A number such as 0.25 sets that share of the lowest to zero, and 'search' finds the "
        "share that gives the highest modularity.",
        metavar="HOW",
    )
    subgroup_column: str | None = option(
        None,
        "Take the subgroups from this phenotype column, and do not search for them.",
        metavar="NAME",
    )
    subgroup_file: Path | None = option(
        None,
        "Take the subgroups from this table of ids and labels, and do not search for them.",
        metavar="FILE",
    )
    multiple_solutions: bool = option(
        False, "Where paths tie, as they do with --no-ar, repeat the search with each choice."
    )
    tie_tolerance: float = option(
        1e-5,
        "Two paths tie if their modification indices differ by less than this.",
        rule=PROBABILITY,
        metavar="X",
    )
    latent: str | None = option(
        None,
        "Model factors in place of their indicators, such as 'L1 =~ V1 + V2 + V3; L2 =~ ...'.",
        metavar="SYNTAX",
    )
    latent_estimator: str = option(
        "miiv",
        "How loadings are estimated: by model-implied instrumental variables (miiv), by "
        "pseudo-maximum likelihood (pml), or from the first principal component (svd).",
        choices=("miiv", "pml", "svd"),
    )
    latent_scores: str = option(
        "regression", "How factor scores are computed.", choices=("regression", "bartlett")
    )
    latent_scaling: str = option(
        "first",
        "Which indicator gives a factor its scale: the first, or the one that it explains best in "
        "the group or in each individual.",
        choices=("first", "group", "individual"),
    )
    save_series: bool = option(
        False, "Also write each person's predicted series, residuals and one simulated series."
    )
    person_pages: bool = option(
        False,
        "Write a page for each person, as the app always does. One person alone always gets one.",
    )
    r_format: bool = option(False, "Also write R gimme's files, under its names.")
    graphml: bool = option(False, "Also write the networks as GraphML.")
    plot_individual_paths: bool = option(
        True, "Draw people's own paths in the figures of the group and its subgroups."
    )

    def __post_init__(self) -> None:
        for name in ("exogenous", "outcome", "products", "convolve"):
            object.__setattr__(self, name, _texts(name, getattr(self, name)))
        for name in ("paths", "latent"):
            object.__setattr__(self, name, "\n".join(_texts(name, getattr(self, name))) or None)
        super().__post_init__()
        self._check_word_or_share("group_correction", ("people", "paths", "fdr"))
        self._check_word_or_share("similarity_threshold", ("lowest", "search"))
        if self.paths or self.latent:
            prior_paths(self.paths)
            measurement_model(self.latent)
        for problem, message in self._contradictions():
            if problem:
                raise UsageError(message)

    def _check_word_or_share(self, name: str, words: tuple[str, ...]) -> None:
        value = getattr(self, name)
        if value not in words and not 0 < (number_in(value) or 0) < 1:
            raise UsageError(
                f"{name} must be {', '.join(map(repr, words))} or a number above 0 and below 1, "
                f"not {value!r}."
            )

    @property
    def inputs(self) -> list[str]:
        """The variables that only predict, besides products."""
        named = (name.removesuffix("&lag") for name in self.exogenous)
        return list(dict.fromkeys([*named, *self.convolve]))

    @property
    def centers_products(self) -> bool:
        """Whether products are centred.

        An uncentred product correlates with its factors, which the model cannot express, so the
        search would add false paths to make up for it.
        """
        published = getattr(self, "as_published", False) and not self.convolve
        return not published if self.center_products is None else bool(self.center_products)

    @property
    def confirmatory(self) -> bool:
        """Whether the subgroups are given."""
        return self.subgroup_column is not None or self.subgroup_file is not None

    def _contradictions(self) -> list[tuple[object, str]]:
        both = ", ".join(name for name in self.inputs if name in self.outcome)
        odd = [text for text in self.products if text.count("*") != 1]
        return [
            (both, f"{both} cannot be both exogenous and an outcome. Choose one."),
            (odd, f"products: {''.join(odd[:1])!r} is no product of two. Write as in 'V1*V2lag'."),
            (
                self.center_products and not self.products,
                "center_products has nothing to centre. Give products, or leave it off.",
            ),
            (
                self.subgroup_column is not None and self.subgroup_file is not None,
                "subgroup_column and subgroup_file both give the subgroups. Choose one.",
            ),
            (
                self.confirmatory and self.scope != "group",
                f"Subgroups are given, but scope {self.scope!r} has none. Leave one of them out.",
            ),
            (
                self.confirmatory and self.subgroup_method != "walktrap",
                "Subgroups are given, so subgroup_method has none to find. Leave one of them out.",
            ),
            (
                self.latent and self.scope == "pooled",
                "Factors are measured in each person, so they cannot be pooled. Leave out latent "
                "or scope.",
            ),
            (
                self.model == "var" and self.direction_cutoff,
                "direction_cutoff concerns contemporaneous paths, and model 'var' has none. "
                "Leave one of them out.",
            ),
        ]
