"""What the first screen says of the whole dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

from bids_sgimme.report.articles import DATASET, Article
from bids_sgimme.report.blocks import Listing
from bids_sgimme.report.wording import counted


@dataclass(frozen=True)
class Overview:
    """Who was analysed, and how the studies are set side by side."""

    title: str
    analysed: str
    notes: list[str]  #: on who was left out, and why
    kinds: list[list[Article]]  #: the articles with verdicts; those of a kind stand side by side
    covered: list[Article]  #: those whose picture is offered
    studies: Listing | None
    cautions: dict[str, str]  #: each once, with the studies that it concerns


def _analysed(studies: Sequence[Article], articles: Sequence[Article]) -> str:
    """Count the people of all studies or, without any, of all other analyses."""
    analysed = frozenset[str]().union(*(own.analysed for own in studies or articles))
    left_out = frozenset[str]().union(*(own.left_out for own in studies or articles)) - analysed
    if not (studies or analysed):
        return ""
    finished, dropped = sum(not s.dropped for s in studies), sum(s.dropped for s in studies)
    text = f"{_people_were(len(analysed))} analysed" if analysed else "Nobody was analysed"
    text += f" in {finished} studies" if finished > 1 else ""
    variables = {study.variables for study in studies if not study.dropped}
    text += f", with {variables.pop()}." if len(variables) == 1 else "."
    if left_out:
        text += f" {_people_were(len(left_out))} left out."
    partly = analysed.intersection(
        who for own in articles for step in own.steps for who in step.left_out
    )
    if partly:
        text += f" Of those analysed, {len(partly):,} {'is' if len(partly) == 1 else 'are'} "
        text += "missing from some of the results."
    if dropped and finished:
        text += f" {counted(dropped, 'study', 'studies')} could not be analysed at all."
    if not any(own.failures or any(step.left_out for step in own.steps) for own in articles):
        text += " Nobody was left out."
    return text


def _people_were(count: int) -> str:
    return counted(count, "person was", "people were")


def _studies(studies: Sequence[Article]) -> Listing:
    columns = list(dict.fromkeys(name for study in studies for name in study.key_figures))
    rows = [
        [
            study.title,
            str(len(study.analysed)),
            str(len(study.left_out)) if study.analysed or study.left_out else "all",
            *(study.key_figures.get(name, "n/a") for name in columns),
        ]
        for study in studies
    ]
    return Listing(
        "The studies side by side",
        header=["Study", "People", "Left out", *columns],
        rows=rows,
        numeric=[False] + [True] * (2 + len(columns)),
        flags={k: "not analysed" for k, study in enumerate(studies) if study.dropped},
    )


def _cautions(articles: Sequence[Article], named: bool) -> dict[str, str]:
    concerned: dict[str, list[str]] = {}
    for article in articles:
        for caution in dict.fromkeys(c for chapter in article.chapters for c in chapter.cautions):
            concerned.setdefault(caution, []).append(article.title)
    return {caution: "; ".join(titles) if named else "" for caution, titles in concerned.items()}


def overview_of(articles: Sequence[Article]) -> Overview:
    """Sum up all articles of a page."""
    studies = [article for article in articles if article.is_study]
    kinds: dict[str, list[Article]] = {}
    for article in (article for article in articles if article.verdicts):
        kinds.setdefault(article.kind, []).append(article)
    covered = [article for article in articles if article.cover]
    return Overview(
        title=f"{len(studies)} studies" if len(studies) > 1 else (studies or articles)[0].title,
        analysed=_analysed(studies, articles),
        notes=[
            f"{note} ({article.title})" if len(studies) > 1 else note
            for article in articles
            for note in article.sample_notes
        ],
        kinds=list(kinds.values()),
        covered=[article for article in covered if article.name != DATASET] or covered,
        studies=_studies(studies) if len(studies) > 1 else None,
        cautions=_cautions(articles, named=len(studies) > 1),
    )
