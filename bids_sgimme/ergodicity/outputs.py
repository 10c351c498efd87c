"""Write the results of the ergodicity analysis."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.partitions import nullable
from bids_sgimme.ergodicity.analysis import DynamicNetworks, ErgodicityTests
from bids_sgimme.ergodicity.complexity import compressor
from bids_sgimme.ergodicity.glossary import CLUSTER, EVERYONE, GLOSSARY
from bids_sgimme.ergodicity.groups import Partition, agreement, tests_row
from bids_sgimme.ergodicity.information_clustering import InformationClustering
from bids_sgimme.ergodicity.methods import ergodicity_methods
from bids_sgimme.ergodicity.networks import community_table, edge_table, network_summaries
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.study.participants import participants

_WEIGHTS = "EBIC graphical lasso partial correlation of GLLA derivatives; 0 if absent"


@dataclass(frozen=True)
class Findings:
    """All that the stages found."""

    analysis: DynamicNetworks
    site_column: str | None
    overall: ErgodicityTests
    divisions: dict[str, dict[Any, Ints]]  #: by partition, the members of each group
    partitions: dict[str, Partition]  #: those divisions whose groups were tested
    clustering: InformationClustering
    ungated: dict[Any, Ints]

    def tested(self) -> list[tuple[str, str | None, ErgodicityTests]]:
        """Return the partition, label and tests of everyone and then of each group."""
        return [(EVERYONE, None, self.overall)] + [
            (name, str(label), tests)
            for name, partition in self.partitions.items()
            for label, tests in partition.groups.items()
        ]


def _partitions(found: Findings) -> pd.DataFrame:
    rows, size = [], len(found.analysis.ids)
    for name, groups in found.divisions.items():
        row = {"partition": name, "n_groups": len(groups)}
        row["n_people"] = sum(map(len, groups.values()))
        if tested := found.partitions.get(name):
            row["explained"] = tested.explained
            within = tested.within.decisive
            row["within_r"], row["within_p"] = within.r, within.p_value
        if name != CLUSTER:
            row["agreement"] = agreement(groups, found.divisions[CLUSTER], size)
            row["ungated_agreement"] = agreement(groups, found.ungated, size)
        rows.append(row)
    numbers = ["explained", "within_r", "within_p", "agreement", "ungated_agreement"]
    return pd.DataFrame(rows, columns=["partition", "n_groups", "n_people", *numbers])


def _people(found: Findings, everyone: list[str]) -> pd.DataFrame:
    analysis, labels = found.analysis, found.clustering.clusters.labels
    ids, halves = analysis.ids, analysis.split_half
    notes = {name: [f"No network: {why}"] for name, why in analysis.excluded.items()}
    notes |= {ids[k]: [f"Not in the split-half test: {why}"] for k, why in halves.left_out.items()}
    for k in analysis.everyone[labels < 0]:
        notes.setdefault(ids[k], []).append("In no cluster: the network is empty.")
    table = pd.DataFrame(
        {
            "cluster": nullable(labels),
            "ungated_cluster": found.clustering.clusters.ungated,
            "distance_to_population": found.clustering.to_population,
        },
        index=ids,
    ).reindex(everyone)
    table["half_windows"] = pd.Series(
        {ids[k]: stratum.half for stratum in halves.strata for k in stratum.people}, dtype=float
    )
    table["note"] = pd.Series({name: " ".join(own) for name, own in notes.items()}, dtype=object)
    return table.reset_index(names="participant_id")


def _participants(analysis: DynamicNetworks) -> list[dict[str, Any]]:
    left_out = {analysis.ids[k]: why for k, why in analysis.split_half.left_out.items()}
    tested = [name for name in analysis.ids if name not in left_out]
    return [participants("Test of ergodicity", tested, analysis.excluded | left_out)]


def _write_networks(writer: Writer, job: StudyJob, found: Findings) -> None:
    analysis, tested = found.analysis, found.tested()
    networks = [tests.network for *_, tests in tested] + analysis.networks
    owners = pd.DataFrame(
        [(name, label, None) for name, label, _ in tested]
        + [(None, None, name) for name in analysis.ids],
        columns=["partition", "group", "participant_id"],
    )
    regions = analysis.regions
    writer.table("dynnetworks", owners.join(network_summaries(networks)))
    writer.table("dynedges", edge_table(networks, owners, regions))
    writer.table("communities", community_table(networks, owners, regions))
    writer.matrix("population", analysis.population.matrix(), regions, _WEIGHTS, directed=False)
    for name, network in zip(analysis.ids, analysis.networks, strict=True):
        stem = job.person_stems[name]
        writer.matrix("network", network.matrix(), regions, _WEIGHTS, directed=False, stem=stem)


def write_findings(job: StudyJob, found: Findings) -> None:
    """Write every table, then the summary."""
    analysis, clusters, overall = found.analysis, found.clustering.clusters, found.overall
    writer = Writer(job.out, job.stem, GLOSSARY)
    rows = [{"partition": p, "group": g, **tests_row(tests)} for p, g, tests in found.tested()]
    writer.table("ergodicity", pd.DataFrame(rows))
    writer.table("partitions", _partitions(found))
    nulls = {"split_half_r": overall.split_half.decisive.null, "eii": overall.index.null}
    values = [(name, value) for name, null in nulls.items() for value in null.tolist()]
    writer.table("nulls", pd.DataFrame(values, columns=["statistic", "value"]))
    writer.table("clusters", _people(found, job.study.sample.ids))
    writer.table(
        "linkage", pd.DataFrame(clusters.merges, None, ["left", "right", "height", "size"])
    )
    measured = [analysis.ids[k] for k in found.clustering.measured]
    measure = "Jensen–Shannon distance between networks of derivatives"
    writer.matrix(
        "distances", found.clustering.distances, measured, measure, directed=False, diagonal=True
    )
    _write_networks(writer, job, found)
    sites = found.site_column if len(set(analysis.sites.tolist())) > 1 else None
    writer.finish(
        {
            "Ergodic": overall.ergodic,
            "Differences": overall.split_half.differences,
            "StableShare": overall.split_half.overall.share,
            "StableShareInterval": list(overall.split_half.overall.interval),
            "People": len(analysis.ids),
            "Participants": _participants(analysis),
            "Regions": analysis.regions,
            "Compressor": compressor(),
            "SiteColumn": sites,
            "SplitHalfGap": analysis.halves.gap,
            "SplitHalfLeakage": analysis.halves.leakage,
            "UngatedModularity": max(clusters.modularities, default=None),
            "OneModeP": clusters.one_mode_p_value,
            "MixedRepetitionTimes": len(job.study.repetition_times) > 1,
            "Settings": asdict(analysis.settings),
            "Methods": ergodicity_methods(analysis, overall.index, sites, len(measured)),
        }
    )
