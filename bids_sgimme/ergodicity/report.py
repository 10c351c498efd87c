"""The report's chapters on ergodicity and information clusters."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.ergodicity.glossary import CLUSTER, EVERYONE, GLOSSARY, SUBGROUP
from bids_sgimme.ergodicity.plots import sketch_distances, sketch_dynamic_network, sketch_null
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import read_tsv
from bids_sgimme.report.blocks import (
    Chapter,
    Listing,
    Picture,
    Verdict,
    listing,
    sketched,
    strength_of,
)
from bids_sgimme.report.wording import counted, p_equals, rounded_p, sized
from bids_sgimme.study.report import coordinates_of, noun_of

MAX_NETWORKS_DRAWN = 8
_TEXT = ("partition", "group", "region_1", "region_2", "note")

_TESTS = (
    "The split-half test gives the verdict. It asks whether a person departs from the mean in the "
    "same way in both halves of their series, so a small p means not ergodic. Differences in "
    "measurement, such as artefacts, make people differ too. The published test asks whether "
    "people share the pooled network's edges more consistently than by chance. It calls a small p "
    "ergodic, even in most small samples with two clear groups."
)
_WITHIN_GROUPS = (
    " Within subgroups or clusters that were found in these same data, people look more alike than "
    "they are. The index grows with the number of people, so it does not rank groups."
)
_ANSWERS = {
    "none": "It may: no stable differences between people were found.",
    "global signal": "It may: people differ only in a global signal, common to all {noun}s.",
    "network": "No: people have stable differences in their networks.",
    "both": "No: people differ in their networks, and also in a global signal.",
}
_NETWORKS = (
    "These undirected networks hold partial correlations between the {noun}s' rates of change. "
    "Nodes of one shade form a community."
)


def _share(row: Any, name: str) -> str | None:
    """Give a stable share of variance with its interval, if there is one."""
    share, low, high = (getattr(row, f"{name}_share{end}") for end in ("", "_lower", "_upper"))
    return None if pd.isna(share) else f"{share:.0%} (95% interval {low:.0%} to {high:.0%})"


def _verdict(row: Any, saved: Saved) -> Verdict:
    question = "Does one network describe everyone?"
    if pd.isna(row.ergodic):
        return Verdict(question, "Ergodicity could not be judged.")
    only_global, site = row.differences == "global signal", saved.summary["SiteColumn"]
    share = _share(row, "network" if only_global else "stable")
    evidence = ("without that signal: " if only_global else "") + (
        f"split-half r = {row.split_half_r:.2f}, {p_equals(row.split_half_p)}, "
        f"{row.n_compared:,} people" + (f", compared within {site}" if site else "")
    )
    evidence += f"; stable share of variance {share}" if share else ""
    evidence = evidence if row.ergodic else f"Not ergodic: {evidence}"
    strength = strength_of(row.split_half_p, saved.summary["Settings"]["alpha"])
    return Verdict(
        question, _ANSWERS[row.differences].format(noun=noun_of(saved)), strength, evidence
    )


def _sources(row: Any, noun: str) -> list[str]:
    """Say how much is stable, and whether it lies in a global signal or in the network."""
    sentences = []
    if share := _share(row, "stable"):
        sentences.append(
            f"Of the variance in connectivity between people, {share} recurs in both halves of "
            "their series. The rest is noise, or change within a person."
        )
    if row.differences in ("global signal", "both"):
        sentences.append(
            f"People differ in a signal common to all {noun}s (r = {row.global_r:.2f}, "
            f"{p_equals(row.global_p)}), as arousal or artefacts can cause. Without it the "
            f"stable share is {_share(row, 'network')}, {p_equals(row.network_p)}."
        )
    if pd.notna(row.ergodic) and row.ergodic:
        sentences.append("That no difference in networks was found does not prove there is none.")
    return sentences


def _published(p_value: float, alpha: float) -> str | None:
    return None if pd.isna(p_value) else "ergodic" if p_value < alpha else "not ergodic"


def _null_pictures(saved: Saved, row: Any) -> list[Picture]:
    nulls = dict(list(saved.table("nulls").groupby("statistic")["value"]))
    published = "Published test. Left of the null is ergodic."
    if "eii" in nulls and row.eii_null_se > 0.7 * nulls["eii"].std():
        published += " Much of this null's width is Monte Carlo error; --eii-draws lessens it."
    captions = {
        "split_half_r": ("split-half r", "Split-half test. Right of the null is not ergodic."),
        "eii": ("Ergodicity Information Index", published),
    }
    return [
        sketched(
            name.replace("_", ""), caption, sketch_null(getattr(row, name), nulls[name], label)
        )
        for name, (label, caption) in captions.items()
        if name in nulls and np.isfinite(nulls[name]).all()
    ]


def _test_listing(tests: pd.DataFrame, alpha: float) -> Listing:
    shown = tests.assign(
        who=(tests["partition"] + " " + tests["group"].fillna("")).str.strip(),
        split_half_p=tests["split_half_p"].map(rounded_p),
        eii_p=tests["eii_p"].map(rounded_p),
        published=[_published(p_value, alpha) for p_value in tests["eii_p"]],
    )
    split_half = ("split_half_r", "split_half_p", "differences")
    share = ("stable_share", "stable_share_lower", "stable_share_upper")
    headings = GLOSSARY.headed(
        "who", "n_compared", *split_half, *share, "eii", "eii_p", published="Published test says"
    )
    if tests["note"].notna().any():
        shown["note"], headings["note"] = shown["note"].fillna(""), "Note"
    return listing("Both tests, for everyone and within groups", shown, headings)


def _tests(saved: Saved, tests: pd.DataFrame, partitions: pd.DataFrame) -> Chapter:
    row, alpha = next(tests.itertuples()), saved.summary["Settings"]["alpha"]
    sentences = [*_sources(row, noun_of(saved)), *tests["note"][:1].dropna()]
    text = _TESTS
    if says := _published(row.eii_p, alpha):
        text += (
            f' Here the published test says "{says}" (index {row.eii:.2f}, {p_equals(row.eii_p)}).'
        )
    text += _WITHIN_GROUPS if len(tests) > 1 else ""
    explained = partitions.dropna(subset="explained")
    if shares := [f"{one.explained:.0%} by {one.partition}" for one in explained.itertuples()]:
        sentences.append(f"Share of the differences explained: {', '.join(shares)}.")
    headings = GLOSSARY.headed("partition", "n_groups", "explained", "within_r", "within_p")
    within = partitions.assign(
        explained=partitions["explained"].map("{:.0%}".format, na_action="ignore"),
        within_p=partitions["within_p"].map(rounded_p),
    )
    listings = [
        _test_listing(tests, alpha),
        listing("What the groups explain", within[within["within_r"].notna()], headings),
    ]
    mixed = saved.summary["MixedRepetitionTimes"] and not saved.summary["SiteColumn"]
    caution = "Repetition times differ, which alone can make people look not ergodic."
    return Chapter(
        "Ergodicity",
        findings=sentences,
        text=text,
        pictures=_null_pictures(saved, row),
        listings=listings,
        verdicts=[_verdict(row, saved)],
        cautions=[caution] if mixed and saved.summary["Ergodic"] is False else [],
        key_figures={"Stable share": f"{row.stable_share:.0%}"} if _share(row, "stable") else {},
    )


def _network_pictures(saved: Saved, tests: pd.DataFrame) -> list[Picture]:
    """Draw the population's network, then the clusters', then other groups' while there is room."""
    regions = pd.Index(saved.summary["Regions"])
    coordinates = coordinates_of(saved, regions.tolist())
    edges, communities = (
        saved.table(name, _TEXT).dropna(subset="partition").fillna({"group": ""})
        for name in ("dynedges", "communities")
    )
    rank = tests["partition"].map({EVERYONE: 0, CLUSTER: 1, SUBGROUP: 3}).fillna(2)
    drawn = tests.iloc[np.argsort(rank, kind="stable")].fillna({"group": ""})
    pictures = []
    for k, row in enumerate(drawn[:MAX_NETWORKS_DRAWN].itertuples()):
        own, labels = (
            table[(table["partition"] == row.partition) & (table["group"] == row.group)]
            for table in (edges, communities)
        )
        weights = np.zeros((len(regions), len(regions)))
        ends = regions.get_indexer(own["region_1"]), regions.get_indexer(own["region_2"])
        weights[ends] = own["weight"]
        network = pd.DataFrame(weights + weights.T, regions, regions)
        caption = (
            f"{f'The network of {row.partition} {row.group}' if k else 'The pooled network'}: "
            f"{counted(row.n_people, 'person', 'people')}, {counted(row.n_edges, 'edge')}, "
            f"{counted(row.n_communities, 'community', 'communities')}."
        )
        sketch = sketch_dynamic_network(network, labels["community"], coordinates)
        one = sketched(f"dynnetwork{k}" if k else "population", caption, sketch)
        pictures.append(replace(one, view=f"{row.partition} {row.group}".strip()))
    return [replace(pictures[0], other_views=tuple(pictures[1:]))] if pictures else []


def _cluster_finding(saved: Saved, sizes: pd.Series, partitions: pd.DataFrame) -> str:
    summary = saved.summary
    if len(sizes) == 1:
        if summary["Ergodic"] is not False or summary["OneModeP"] is None:
            return "Information clustering finds one cluster."
        return (
            "Information clustering finds one cluster: people differ, but no separate groups "
            f"were found among them (test of one mode, {p_equals(summary['OneModeP'])})."
        )
    finding = f"Information clustering finds {sized('clusters', sizes.tolist())}"
    if summary["Settings"]["as_published"]:
        finding += ". As published it divides every sample, so this does not show that they exist."
    else:
        finding += f" (test of one mode, {p_equals(summary['OneModeP'])})."
    rows = partitions[partitions["n_groups"] > 1].dropna(subset="agreement").itertuples()
    if agreements := [f"{row.agreement:z.2f} with {row.partition}" for row in rows]:
        finding += f" Agreement (adjusted Rand index): {', '.join(agreements)}."
    return finding


def _clusters(saved: Saved, tests: pd.DataFrame, partitions: pd.DataFrame) -> Chapter:
    people = saved.table("clusters", _TEXT).dropna(subset="ungated_cluster")
    pictures = _network_pictures(saved, tests)
    if len(people) > 1:
        distances = read_tsv(saved.path("distances"))
        labels = people.set_index("participant_id")["cluster"][distances.pop("Node")].fillna(0)
        sketch = sketch_distances(distances, saved.table("linkage"), labels)
        caption = "Distances between people's networks. The band shows the clusters."
        pictures.insert(1, sketched("distances", caption, sketch))
    headings = GLOSSARY.headed("partition", "n_groups", "agreement", "ungated_agreement")
    others = partitions[partitions["partition"] != CLUSTER]
    return Chapter(
        "Information clusters",
        [_cluster_finding(saved, people["cluster"].value_counts().sort_index(), partitions)],
        _NETWORKS.format(noun=noun_of(saved)),
        pictures,
        [listing("Agreement, as the adjusted Rand index", others, headings)],
        diagnostic=people["cluster"].nunique() < 2,
    )


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on the tests, and on the networks and clusters."""
    tests, partitions = saved.table("ergodicity", _TEXT), saved.table("partitions", _TEXT)
    return [_tests(saved, tests, partitions), _clusters(saved, tests, partitions)]
