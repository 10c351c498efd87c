"""The chapters that latent profiles and trajectories share: the classes, and their number."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.mixtures import plots
from bids_sgimme.report.blocks import (
    Chapter,
    Listing,
    Picture,
    Verdict,
    listing,
    picture,
    strength_of,
)
from bids_sgimme.report.wording import counted, p_equals, sized

CLASS_HEADINGS = {
    "class": "Class",
    "n": "People",
    "share": "Estimated share",
    "certainty": "Mean posterior",
}
INTERVAL_HEADINGS = {"estimate": "Estimate", "se": "SE", "lower": "CI from", "upper": "CI to"}
MODEL_HEADINGS = {"model": "Model", "curve": "Curve", "structure": "Variances", "n_classes": "K"}
_ONE_DECIMAL = ("loglik", "aic", "bic", "sabic", "caic", "icl", "expected", "bic_change", "lrt")
_METHODS = {"bch": "BCH", "draws": "draws", "three_step": "three-step", "one_step": "one-step"}
_NAMES = {"method": _METHODS, "test": {"chi-square": "χ²", "Welch F": "Welch's F"}}


class Kind(NamedTuple):
    """What an analysis calls its classes."""

    one: str
    many: str  #: also the end of its options, as in ``--n-profiles``


#: From the prefix of a model's tables ("", or "bic" for BIC's) to its figures and tables.
Describe = Callable[[str], tuple[list[Picture], list[Listing]]]


def wide_picture(name: str, caption: str, draw: Callable[[Any], object], height: float) -> Picture:
    """Return a picture with one axes that spans the page."""
    return replace(picture(name, caption, draw, (11, height)), wide=True)


def named(saved: Saved, name: str) -> pd.DataFrame:
    """Read a table of the user's variables, one of which may even be called n/a."""
    return saved.table(name, ("level",)).fillna({"variable": "n/a"})


def tabulate(caption: str, table: pd.DataFrame, headings: dict[str, str]) -> Listing:
    """List those of the columns that have any value, with criteria to one decimal."""
    headings = {k: v for k, v in headings.items() if k in table and table[k].notna().any()}
    headings = {k: v for k, v in headings.items() if table[k].dtype != bool or table[k].any()}
    numeric = [pd.api.types.is_numeric_dtype(table[name]) for name in headings]
    shown = table[list(headings)].copy()
    for name, is_number in zip(headings, numeric, strict=True):
        if shown[name].dtype == bool:
            shown[name] = shown[name].map({True: "yes", False: ""})
        elif name in _ONE_DECIMAL:
            shown[name] = shown[name].map("{:.1f}".format, na_action="ignore")
        elif not is_number:
            shown[name] = shown[name].replace(_NAMES.get(name, {})).fillna("")
    return replace(listing(caption, shown, headings), numeric=numeric)


def shown_model(saved: Saved, fit: pd.DataFrame) -> "pd.Series":
    """Return the row of the model whose classes are drawn and related to other variables."""
    return fit[fit["lowest_bic" if saved.summary["Continuum"] else "chosen"]].iloc[0]


def family_of(table: pd.DataFrame, model: "pd.Series") -> pd.DataFrame:
    """Keep the rows of the models that differ from this one only in their number of classes."""
    names = [name for name in MODEL_HEADINGS if name in table and name != "n_classes"]
    return table[(table[names] == model[names]).all(axis=1)]


def lowest_bic(facts: dict[str, Any]) -> str:
    """Say where BIC is lowest, and if that is the end of the range that was tried."""
    text = f"BIC is lowest with {counted(facts['ClassesByBIC'], 'class', 'classes')}"
    at_end = facts["ClassesByBIC"] == facts["MostClassesTried"]
    return f"{text}, the most that were tried" if at_end else text


def _verdict(saved: Saved, kind: Kind, question: str) -> Verdict:
    """Say whether there are classes, of what sizes, and by which standard."""
    about, sizes = saved.summary, saved.table("classes")["n"]
    found = f"{sized(kind.many, list(sizes))}."
    found = found if len(sizes) > 1 else f"one class of {sizes.sum():,} people."
    if about["Settings"][f"n_{kind.many}"]:
        return Verdict(question, f"As asked: {found}", evidence="the analyst chose the number")
    if about["ClassesSupported"] is None:
        evidence = f"{lowest_bic(about)}; no test that classes exist"
        return Verdict(question, f"By BIC: {found}", evidence=evidence)
    if about["MostClassesTried"] == 1:
        return Verdict(question, "No evidence of classes was sought: only one class was fitted.")
    p, evidence = about["ExistenceP"], lowest_bic(about)
    if p is not None:
        evidence = f"test for gaps between classes: {p_equals(p)}; {evidence}"
    if len(sizes) > 1:
        return Verdict(question, f"Yes: {found}", strength_of(p), evidence)
    answer = "No evidence of classes: one population."
    if about["Continuum"]:
        answer += f" BIC's {about['ClassesByBIC']} {kind.many} summarise it as a continuum."
    return Verdict(question, answer, "none", evidence)


def _certainty(model: "pd.Series") -> str:
    return (
        f"Entropy is {model['entropy']:.2f}, and {model['share_certain']:.0%} of people belong to "
        "their class with a probability above 0.8."
    )


def class_chapters(
    saved: Saved, kind: Kind, title: str, question: str, describe: Describe, text: str = ""
) -> list[Chapter]:
    """Return the chapter on the chosen classes and, without gaps, one on BIC's summary."""
    about, model = saved.summary, shown_model(saved, saved.table("fit"))
    pictures, listings = describe("")
    sizes = saved.table("classes")["n"]
    findings = [_certainty(model)] if len(sizes) > 1 else []
    if about["ClassesByBIC"] > len(sizes) == about["ClassesSupported"] and not about["Continuum"]:
        findings.append(
            f"{lowest_bic(about)}, but no gaps were found between the further ones. The column "
            f"bic_class holds that partition, and --n-{kind.many} {about['ClassesByBIC']} "
            "describes it."
        )
    main = Chapter(
        title,
        findings,
        text,
        pictures,
        listings,
        verdicts=[_verdict(saved, kind, question)],
        cautions=[f"{kind.many.capitalize()}: {caution}" for caution in about["Cautions"]],
        cover=next(iter(pictures), None),
    )
    if not about["Continuum"]:
        return [main]
    pictures, listings = describe("bic")
    note = "A summary of a continuum, not kinds of people."
    pictures = [replace(own, caption=f"{note} {own.caption}") for own in pictures]
    summary = Chapter(
        f"A summary of the continuum in {model['n_classes']} {kind.many}",
        [
            f"{lowest_bic(about)}: {sized(kind.many, list(saved.table('bicclasses')['n']))}.",
            "No gaps were found between them, so they summarise a continuum and are not kinds of "
            "people.",
            _certainty(model),
        ],
        "Skew, floors, ratings and correlated measures make BIC divide one population, and real "
        "classes that overlap much look the same. Each person's class is in the column bic_class.",
        pictures,
        listings,
    )
    return [replace(main, cover=pictures[0]), summary]


def _bootstrap_finding(family: pd.DataFrame) -> list[str]:
    if "lrt_p" not in family or (tested := family.dropna(subset="lrt_p")).empty:
        return []
    kept = tested["n_classes"][tested["lrt_p"] > 0.05]
    if kept.empty:
        return [
            "The bootstrap likelihood-ratio test favours each added class up to "
            f"{tested['n_classes'].max()}, the most that were tested."
        ]
    p, count = tested["lrt_p"][kept.index[0]], kept.iloc[0]
    return [
        f"The bootstrap likelihood-ratio test first fails to favour an added class at {count} "
        f"against {count - 1} ({p_equals(p)})."
    ]


def fit_chapter(saved: Saved, kind: Kind, fit: pd.DataFrame) -> Chapter:
    """Return the table of fits that a paper prints, with the criteria as a figure."""
    model = shown_model(saved, fit)
    family, modes = family_of(fit, model), family_of(saved.table("modes"), model)

    def draw(axes: Sequence[Axes]) -> None:
        plots.plot_criteria(family, {n: n.upper() for n in ("aic", "bic", "sabic")}, axes[0])
        shares = {"entropy": "entropy", "share_certain": "share with posterior > 0.8"}
        plots.plot_criteria(family, shares, axes[1]).set_ylim(0, 1.03)
        plots.plot_local_optima(modes, axes[2])

    caption = (
        "Criteria (lower is better), the certainty of the classification, and the local optima: "
        "up to 50 for each K, with areas that count the starts that reached them."
    )
    if len(family) < len(fit):
        names = [model[name] for name in MODEL_HEADINGS if name in fit and name != "n_classes"]
        caption += f" Models: {', '.join(names)}."
    varied = {k: v for k, v in MODEL_HEADINGS.items() if k in fit and fit[k].nunique() > 1}
    varied["n_classes"] = "K"
    headings = varied | {"n_parameters": "Parameters", "loglik": "LL"}
    headings |= {"aic": "AIC", "bic": "BIC", "sabic": "SABIC", "entropy": "Entropy"}
    headings |= {"smallest": "Smallest", "lrt_p": "BLRT p"}
    headings |= {"existence_p": "Gaps p", "note": "Note"}
    n, least = saved.table("classes")["n"].sum(), fit["smallest_class"]
    smallest = least.map(lambda size: f"{size:,.0f}\N{NBSP}({size / n:.0%})", na_action="ignore")
    note = np.select([fit["chosen"], fit["lowest_bic"]], ["chosen", "BIC's"], "")
    optima = {"caic": "CAIC", "icl": "ICL", "n_modes": "Optima", "gap": "Lead over the second"}
    optima |= {"starts_at_best": "Starts at the best", "starts_collapsed": "Collapsed"}
    optima |= {"starts_unconverged": "Unconverged", "caution": "Caution"}
    listings = [
        tabulate(
            f"Fit by number of {kind.many}", fit.assign(smallest=smallest, note=note), headings
        ),
        tabulate("Local optima, and further criteria", fit, varied | optima),
    ]
    if saved.has("gaps"):
        gaps = {"n_classes": "K", "class": "Class", "other": "Neighbour"}
        gaps |= {"mahalanobis": "Distance, SD", "density_ratio": "Density between / within"}
        listings.append(
            tabulate("Gaps between classes", saved.table("gaps"), gaps | {"gap_z": "z"})
        )
    return Chapter(
        f"How many {kind.many}",
        [f"{lowest_bic(saved.summary)}.", *_bootstrap_finding(family)],
        "LL is the log-likelihood, and BLRT the bootstrap likelihood-ratio test against one class "
        "fewer. The criteria and the bootstrap test take classes to be normal, so they also count "
        f"the classes that it takes to fit skew. Weigh them with theory; --n-{kind.many} "
        "describes another number.",
        [picture(f"{saved.analysis.removesuffix('s')}fit", caption, draw, (11, 2.9), panels=3)],
        listings,
    )
