"""The report's chapters on how far to trust S-GIMME's results, and on what they go with."""

import textwrap

from bids_sgimme.gimme.glossary import GLOSSARY
from bids_sgimme.gimme.plots.drawing import subgroup_names
from bids_sgimme.gimme.plots.people import sketch_membership
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Verdict, listing, sketched, strength_of
from bids_sgimme.report.wording import counted, joined, p_equals
from bids_sgimme.study.report import noun_of

#: Mean Jaccard indices from which a subgroup is called stable, and below which it dissolves.
STABLE, DISSOLVED = 0.75, 0.6
#: Halves that agree less than this do not replicate each other.
REPLICATED = 0.5
RELIABLE = 0.6
_KINDS: tuple[str, ...] = ("motion", "scan length", "site", "session")
_ANSWERS = "the number of answers"
_PATH = ("source", "target", "lag")
_TEST = ("n_people", "test", "effect_name", "effect", "p", "q")


def _stability_findings(saved: Saved) -> tuple[list[str], list[str]]:
    """Return what resampling and the halves of the series show, and any cautions."""
    findings: list[str] = []
    cautions: list[str] = []
    halves = saved.summary["Halves"]
    table = saved.table("stability") if saved.has("stability") else None
    divided = table is not None and table["partition"][0] == "subgroup"
    if table is not None:
        name, jaccard = "subgroups" if divided else "unused clusters", table["stability"]
        stable, weak = int((jaccard >= STABLE).sum()), int((jaccard < DISSOLVED).sum())
        span = " to ".join(dict.fromkeys(f"{x:.2f}" for x in (jaccard.min(), jaccard.max())))
        sentence = (
            f"Under resampling, {'each' if stable == len(table) else stable or 'none'} of the "
            f"{len(table)} {name} {'are' if 1 < stable < len(table) else 'is'} stable"
            + (f" and {weak} {'dissolves' if weak == 1 else 'dissolve'}" if weak else "")
            + f" (Jaccard index {span})."
        )
        (cautions if divided and weak else findings).append(sentence)
    if not halves["n_people"]:
        return [*findings, "The series are too short, or too few, to compare halves."], cautions
    if divided and (index := halves["adjusted_rand"]) is not None:
        (findings if index >= REPLICATED else cautions).append(
            f"The two halves of the series give {'similar' if index >= REPLICATED else 'different'}"
            f" subgroups (adjusted Rand index {index:.2f})."
        )
    if (overlap := halves["path_overlap"]) is not None:
        sentence = f"Of the paths found in either half of a series, {overlap:.0%} are in both."
        findings.insert(len(findings) if divided else 0, sentence)
    return findings, cautions


def _names(saved: Saved) -> dict[int, str]:
    return subgroup_names(saved.table("fit", ("subgroup_name",)))


def _numbering(saved: Saved) -> str:
    """Say which given subgroup each number in a table stands for."""
    given = [f"{k} is {name}" for k, name in _names(saved).items() if name != f"Subgroup {k}"]
    return f" Subgroup {joined(given)}." if given else ""


def _stability(saved: Saved) -> Chapter:
    pictures, listings = [], []
    if saved.has("stability"):
        headings = GLOSSARY.headed("partition", "label", "n_people", "stability")
        listings.append(listing("Stability", saved.table("stability"), headings))
    if saved.has("membership"):
        people = saved.table("subgroups").astype({"subgroup": "Int64"})
        sketch = sketch_membership(saved.table("membership"), people)
        caption = "How often each person fell in each subgroup. White is a cluster with no match."
        pictures.append(sketched("membership", caption, sketch))
        headings = GLOSSARY.headed("participant_id", "subgroup", "probability")
        doubtful = people[people["probability"] < 0.8].sort_values("probability", kind="stable")
        listings.append(listing("People placed in under 80% of resamples", doubtful, headings))
    if saved.has("consensus"):
        paths = saved.table("consensus").query("selected >= 0.2")
        paths = paths.sort_values("selected", ascending=False, kind="stable")
        headings = GLOSSARY.headed(*_PATH, "found", "selected", "reversed")
        listings.append(listing("Paths selected in at least a fifth of resamples", paths, headings))
    text = (
        f"The search was repeated on {saved.summary['Resamples']} resamples of the people and of "
        "blocks of time. Resamples share most of their data, so agreement between the halves of "
        "the series is the harder test."
    )
    if saved.has("stability"):
        text += (
            f" A subgroup is stable if its mean Jaccard index is {STABLE} or more, and dissolves "
            f"below {DISSOLVED}.{_numbering(saved)}"
        )
    findings, cautions = _stability_findings(saved)
    return Chapter(
        "Stability", findings, text, pictures, listings, cautions=cautions, diagnostic=True
    )


def _reliability(saved: Saved) -> Chapter:
    table = saved.table("reliability", ("first", "second"))
    table = table.sort_values("reliability", ascending=False, kind="stable")
    values = table["reliability"].dropna()
    finding = "The series are too short, or too few, to tell how reliable the strengths are."
    if len(values):
        finding = (
            f"People's differences in a connection have a median split-half reliability of "
            f"{values.median():.2f}; {(values >= RELIABLE).sum():,} of {len(values):,} "
            f"connections reach {RELIABLE}."
        )
    text = (
        "Comparisons use each person's strength on every connection (strengths.tsv). A strength "
        "with a low reliability is mostly noise in any one person."
    )
    headings = GLOSSARY.headed("first", "second", "lag", "reliability")
    listings = [listing("Reliability by connection", table, headings)]
    return Chapter("Reliability of strengths", [finding], text, listings=listings, diagnostic=True)


def _confounds(saved: Saved) -> Chapter:
    table, checked = saved.table("confounds"), _KINDS
    if noun_of(saved) == "item":  # a diary has no motion, and its length is no scan's
        table["confound"] = table["confound"].replace("scan length", _ANSWERS)
        checked = (_ANSWERS, *_KINDS[2:])

    def kinds(*verdicts: str) -> list[str]:
        return [k for k in checked if k in set(table["confound"][table["verdict"].isin(verdicts)])]

    explains = kinds("explains")
    related = [kind for kind in kinds("related") if kind not in explains]
    clear = [kind for kind in kinds("no evidence") if kind not in explains + related]
    unknown = [kind for kind in checked if kind not in explains + related + clear]
    findings = [
        template.format(joined(names, word))
        for names, word, template in (
            (related, "and", "The subgroups differ somewhat in {}; allow for that."),
            (clear, "or", "There is no evidence that {} explains the subgroups."),
            (unknown, "and", "Not checked, being unknown or the same for everyone: {}."),
        )
        if names
    ]
    caution = f"The subgroups are explained by {joined(explains)}, so " if explains else ""
    headings = GLOSSARY.headed("confound", "variable", "verdict", *_TEST, "by_subgroup")
    return Chapter(
        "Confounds of the subgroups",
        findings=findings,
        text=_numbering(saved),
        cautions=[f"{caution}they may say nothing about the networks."] if explains else [],
        listings=[listing("Checks", table, headings)],
        diagnostic=not explains,
    )


def _phenotypes(saved: Saved) -> Chapter:
    alpha = saved.summary["Settings"]["alpha"]
    table = saved.table("phenotypes").sort_values("p", kind="stable")
    names, tested = table["variable"][table["q"] <= alpha].tolist(), int(table["p"].notna().sum())
    shown = [*names[:3], f"{len(names) - 3} more"] if len(names) > 3 else names
    evidence = f"{counted(tested, 'phenotype')} tested; smallest {p_equals(table['q'].min(), 'q')}."
    answer = "No evidence that they do."
    if names:
        how = textwrap.shorten(table["by_subgroup"].iloc[0], 150, placeholder=" and so on")
        which = f". Most clearly in {names[0]}" if len(names) > 1 else ""
        answer = f"Yes, in {joined(shown)}{which}: {how}.{_numbering(saved)}"
    verdict = Verdict(
        "Do the subgroups differ in phenotypes?",
        answer,
        strength_of(table["q"].min(), alpha),
        evidence,
    )
    text = (
        f"A difference counts if q, which controls the false discovery rate, is {alpha:g} or less. "
        f"Each phenotype is tested by itself, without adjusting for any other.{_numbering(saved)}"
    )
    headings = GLOSSARY.headed("variable", *_TEST, "by_subgroup", variable="Phenotype")
    return Chapter(
        "Phenotypes by subgroup",
        verdicts=[verdict] if tested else [],
        findings=[] if tested else ["No phenotype could be tested."],
        text=text,
        listings=[listing("Phenotypes by subgroup", table, headings)],
        diagnostic=not tested,
    )


def evidence_chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on stability, confounds, phenotypes and reliability, where they apply."""
    parts = (
        (_stability, "Resamples" in saved.summary),
        (_confounds, saved.has("confounds")),
        (_phenotypes, saved.has("phenotypes")),
        (_reliability, saved.has("reliability")),
    )
    return [chapter(saved) for chapter, present in parts if present]
