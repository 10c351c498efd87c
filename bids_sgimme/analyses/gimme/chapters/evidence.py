"""The report's chapters on how far to trust S-GIMME's results, and on what they go with."""

from functools import partial
from typing import Any

from bids_sgimme.analyses.gimme.plots.people import plot_membership
from bids_sgimme.confounds import confound_of
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Listing, listing, picture
from bids_sgimme.report.wording import counted, joined, p_equals

#: Mean Jaccard indices from which a subgroup is called stable, and below which it dissolves.
STABLE, DISSOLVED = 0.75, 0.6
#: Halves that agree less than this do not replicate each other.
REPLICATED = 0.5
MOST_LISTED = 200
_KINDS = ("motion", "scan length", "site", "session")
_PATH = {"source": "From", "target": "To", "lag": "Lag"}
_TEST = {"n_people": "People", "test": "Test", "effect_name": "Measure", "effect": "Effect"}
_TEST |= {"p": "p", "q": "q"}


def existence_finding(test: dict[str, Any] | None, sizes: list[int], clusters: int) -> str:
    """Say whether subgroups exist. ``clusters`` is how many were found, used or not."""
    found = f"{len(sizes)} subgroups, of {joined(sizes)} people" if len(sizes) <= 12 else ""
    found = found or f"{len(sizes)} subgroups, the largest of {max(sizes)} people"
    if test is None:
        if len(sizes) < 2:
            return "The people form no subgroups."
        return (
            f"There are {found}. They were not tested, and clustering divides nearly any sample, "
            "so this does not show that subgroups exist."
        )
    p = p_equals(test["p_value"])
    if not test["supported"]:
        verdict = f"There is no evidence of subgroups ({p}), so everyone is analysed as one."
        unused = f" Clustering alone would have given {clusters}."
        return verdict + unused * (clusters > 1)
    if len(sizes) < 2:
        return f"People seem to be of more than one kind ({p}), but clustering finds no subgroups."
    return f"People are of more than one kind ({p}). There are {found}."


def _stability_findings(saved: Saved) -> list[str]:
    findings, halves = [], saved.summary["Halves"]
    if saved.has("stability"):
        table = saved.table("stability")
        name = "subgroups" if table["partition"][0] == "subgroup" else "unused clusters"
        stable = int((table["stability"] >= STABLE).sum())
        weak = int((table["stability"] < DISSOLVED).sum())
        findings.append(
            f"Under resampling, {'each' if stable == len(table) else stable or 'none'} of the "
            f"{len(table)} {name} {'are' if 1 < stable < len(table) else 'is'} stable"
            + (f" and {weak} dissolve{'s' * (weak == 1)}" if weak else "")
            + f" (Jaccard {table['stability'].min():.2f} to {table['stability'].max():.2f})."
        )
    if not halves["n_people"]:
        return [*findings, "The scans are too short, or too few, to compare their halves."]
    if saved.has("stability") and (index := halves["adjusted_rand"]) is not None:
        agree = "similar" if index >= REPLICATED else "different"
        findings.append(
            f"The two halves of the scans give {agree} partitions "
            f"(adjusted Rand index {index:.2f})."
        )
    if (overlap := halves["path_overlap"]) is not None:
        findings.append(f"Of the paths found in either half, {overlap:.0%} are found in both.")
    return findings


def _stability(saved: Saved) -> Chapter:
    pictures, listings = [], []
    if saved.has("stability"):
        headings = {"partition": "Partition", "label": "Number", "n_people": "People"}
        headings["stability"] = "Jaccard"
        listings.append(listing("Stability", saved.table("stability"), headings))
    if saved.has("membership"):
        people = saved.table("subgroups").astype({"subgroup": "Int64"})
        draw = partial(plot_membership, saved.table("membership"), people)
        caption = "How often each person fell in each subgroup. White is a cluster with no match."
        pictures.append(picture("membership", caption, draw, (5.2, 2.4)))
        headings = {
            "participant_id": "Person",
            "subgroup": "Subgroup",
            "probability": "Probability",
        }
        doubtful = people[people["probability"] < 0.8].sort_values("probability", kind="stable")
        listings.append(listing("People placed in under 80% of resamples", doubtful, headings))
    if saved.has("consensus"):
        paths = saved.table("consensus").query("selected >= 0.2")
        paths = paths.nlargest(MOST_LISTED, "selected")
        headings = _PATH | {
            "found": "Share of people",
            "selected": "Selected",
            "reversed": "Reversed",
        }
        listings.append(listing("The paths selected most often", paths, headings))
    text = (
        f"The search was repeated on {saved.summary['Resamples']} resamples of the people and of "
        f"blocks of time. A subgroup is stable if its mean Jaccard index is {STABLE} or more, and "
        f"dissolves below {DISSOLVED}. Resamples share most of their data, so agreement between "
        "the halves of the scans is the harder test."
    )
    return Chapter("Stability", [" ".join(_stability_findings(saved))], text, pictures, listings)


def _confounds(saved: Saved) -> Chapter:
    table = saved.table("confounds")

    def kinds(*verdicts: str) -> list[str]:
        return [k for k in _KINDS if k in set(table["confound"][table["verdict"].isin(verdicts)])]

    explains = kinds("explains")
    related = [kind for kind in kinds("related") if kind not in explains]
    clear = [kind for kind in kinds("no evidence") if kind not in explains + related]
    unknown = [kind for kind in _KINDS if kind not in explains + related + clear]
    sentences = [
        template.format(joined(names, word))
        for names, word, template in (
            (
                explains,
                "and",
                "The subgroups are explained by {}, so do not take them for kinds of brain.",
            ),
            (
                related,
                "and",
                "The subgroups differ somewhat in {}; allow for that in reading them.",
            ),
            (clear, "or", "There is no evidence that {} explains the subgroups."),
            (unknown, "and", "Not checked, being unknown or the same for everyone: {}."),
        )
        if names
    ]
    headings = {"confound": "Confound", "variable": "Column", "verdict": "Verdict"} | _TEST
    checks = listing("Checks", table, headings | {"by_subgroup": "By subgroup"})
    return Chapter("Confounds", [" ".join(sentences)], listings=[checks])


def _phenotypes(saved: Saved) -> Chapter:
    alpha, findings = saved.summary["Settings"]["alpha"], []
    listings: list[Listing] = []
    if saved.has("phenotypes"):
        table = saved.table("phenotypes").sort_values("p", kind="stable")
        names = table["variable"][table["q"] <= alpha].tolist()
        tested = counted(int(table["p"].notna().sum()), "phenotype")
        shown = joined(names[:6] + [f"{len(names) - 6} more"] * (len(names) > 6) or ["none"])
        findings.append(f"Of {tested} tested, the subgroups differ in {shown}.")
        headings = {"variable": "Phenotype"} | _TEST | {"by_subgroup": "By subgroup"}
        listings.append(listing("Phenotypes by subgroup", table, headings))
    # Only the results of version 0.1.0 hold this table; the screen now writes it.
    if saved.has("associations") and len(table := saved.table("associations", ("higher_in",))):
        table = table.fillna({"higher_in": ""})
        hits = int((table["q"] <= alpha).sum())
        findings.append(
            f"Of {counted(len(table), 'test')} of a path's weight against a phenotype, "
            f"{hits or 'none'} {'survive' if hits > 1 else 'survives'} correction."
        )
        related = table["variable"][table["q"] <= alpha].value_counts().index.tolist()
        if related:
            findings.append(f"They are{' mostly' * (len(related) > 3)} with {joined(related[:3])}.")
        if kinds := sorted({kind for name in related if (kind := confound_of(name))}):
            findings.append(f"Weights go with {joined(kinds)}, which may explain the others.")
        top = table.nsmallest(int(min(max(hits, 10), MOST_LISTED)), "p")
        headings = _PATH | {"variable": "Phenotype"} | _TEST | {"higher_in": "Weight higher in"}
        listings.append(listing("The strongest associations with path weights", top, headings))
    text = (
        f"A difference counts if q, which controls the false discovery rate, is {alpha:g} or less. "
        "Each phenotype is tested by itself, without adjusting for the others, site or motion."
    )
    return Chapter("Phenotypes", [" ".join(findings)] if findings else [], text, listings=listings)


def evidence_chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on stability, confounds and phenotypes, where they apply."""
    parts = (
        (_stability, "Resamples" in saved.summary),
        (_confounds, saved.has("confounds")),
        (_phenotypes, saved.has("phenotypes") or saved.has("associations")),
    )
    return [chapter(saved) for chapter, present in parts if present]
