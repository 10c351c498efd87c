"""Write S-GIMME's tables and its summary."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison import planting
from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.privacy import identifying_columns
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.analysis import Analysis
from bids_sgimme.gimme.evidence.associations import (
    check_confounds,
    compare_subgroups,
    defining_columns,
)
from bids_sgimme.gimme.evidence.summary import Stability
from bids_sgimme.gimme.glossary import GLOSSARY, SIMILARITIES
from bids_sgimme.gimme.methods import gimme_methods
from bids_sgimme.gimme.model.design import with_variables
from bids_sgimme.gimme.model.outputs import (
    held_out_step,
    write_held_out,
    write_measures,
    write_networks,
)
from bids_sgimme.gimme.results.dynamics import simulated_runs, whiteness_table
from bids_sgimme.gimme.results.instruments import latent_path_table, loading_table
from bids_sgimme.gimme.results.rtables import r_files
from bids_sgimme.gimme.results.solutions import find_solutions
from bids_sgimme.gimme.results.tables import group_graph, person_graph
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.exports import write_graphml, write_r_csv
from bids_sgimme.io.files import write_json
from bids_sgimme.report.wording import counted
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.study.participants import participants

logger = logging.getLogger(__name__)


def _person_stem(job: StudyJob, name: str) -> str:
    """Return the stem of one model's files; the pooled model's lie with the group's."""
    return f"{job.stem}_sub-all" if job.settings.gimme.scope == "pooled" else job.person_stems[name]


def _write_series(writer: Writer, job: StudyJob, analysis: Analysis) -> None:
    targets = analysis.data.layout.targets
    at = [analysis.data.sample.variables.index(name) for name in targets]
    for network in analysis.fitted_people():
        series = {
            "predicted": [network.predictions(run) for run in network.runs],
            "residuals": [network.residuals(run) for run in network.runs],
        }
        try:
            series["simulated"] = [
                r[:, at] for r in simulated_runs(network, None, analysis.data.seed)
            ]
        except DataError as error:
            logger.warning("%s", error)
        for name, runs in series.items():
            table = pd.DataFrame(np.concatenate(runs), columns=targets)
            about = dict.fromkeys(targets, "A modelled variable.")
            writer.table(name, table, about, stem=_person_stem(job, network.name))


def _write_exports(writer: Writer, job: StudyJob, analysis: Analysis) -> None:
    settings, nodes = analysis.data.settings, analysis.data.layout.nodes
    if settings.r_format:
        for name, table, header in r_files(analysis.sem):
            write_r_csv(writer.own(job.out / f"{job.stem}_rgimme" / name), table, header)
    if settings.graphml:
        pairs, folder = analysis.covariances(), job.out / f"{job.stem}_graphml"
        write_graphml(
            writer.own(folder / "group.graphml"), group_graph(analysis.paths, pairs, nodes)
        )
        for name, paths in analysis.paths.groupby("participant_id"):
            graph = person_graph(paths, pairs[pairs["participant_id"] == name], nodes)
            write_graphml(writer.own(folder / "individual" / f"{name}.graphml"), graph)


def _write_extras(writer: Writer, job: StudyJob, analysis: Analysis) -> dict[str, Any]:
    """Write what the model's settings add, and return their part of the summary."""
    settings, layout = analysis.data.settings, analysis.data.layout
    summary: dict[str, Any] = {
        "Variables": layout.nodes,
        "Exogenous": layout.nodes[len(layout.targets) :],
    }
    writer.table("whiteness", whiteness_table(analysis.fitted_people(), layout))
    if analysis.data.excluded:
        reasons = pd.Series(analysis.data.excluded, name="reason").rename_axis("participant_id")
        writer.table("unmodelled", reasons.reset_index())
    if layout.has_covariances:
        writer.table("covariances", analysis.covariances())
    if analysis.data.responses is not None:
        writer.table("responses", analysis.data.responses)
    if settings.latent:
        writer.table("loadings", loading_table(analysis))
        writer.table("miiv", latent_path_table(analysis.sem))
    if settings.multiple_solutions:
        solutions = find_solutions(analysis)
        writer.table("solutions", solutions.summary)
        writer.table("alternatives", solutions.paths)
        summary["AllSolutions"] = solutions.complete
    if settings.save_series:
        _write_series(writer, job, analysis)
    _write_exports(writer, job, analysis)
    return summary


def _write_matrices(writer: Writer, job: StudyJob, analysis: Analysis) -> None:
    refined = analysis.data.settings.search == "refined"
    names, paths, lags = analysis.data.layout.nodes, analysis.paths, job.settings.gimme.lags + 1
    position = pd.Index(names)
    lag, beta = paths["lag"].to_numpy(), paths["beta"].to_numpy()
    cells = (lag, position.get_indexer(paths["target"]), position.get_indexer(paths["source"]))
    counts = np.zeros((lags, len(names), len(names)))
    np.add.at(counts, cells, 1)
    for k, own in enumerate(counts):
        measure = f"Number of people with the lag-{k} path"
        writer.matrix(f"count{k}", own, names, measure, diagonal=k > 0)
    for person, rows in paths.groupby("participant_id").indices.items():
        weights, stem = np.zeros_like(counts), _person_stem(job, person)
        weights[tuple(axis[rows] for axis in cells)] = beta[rows]
        for k, own in enumerate(weights):
            measure = (
                f"Lag-{k} path weight in the units of the series, as beta in paths.tsv; 0 if absent"
            )
            writer.matrix(f"beta{k}", own, names, measure, diagonal=k > 0, stem=stem)
    if analysis.similarity is not None:
        lowest = job.settings.gimme.similarity_threshold == "lowest"
        measure = SIMILARITIES["strengths" if refined else job.settings.gimme.similarity]
        measure += ", less the minimum" if lowest else ", with the lowest set to zero"
        compared = analysis.similarity.index.tolist()
        writer.matrix(
            "similarity", analysis.similarity.to_numpy(), compared, measure, directed=False
        )


def _write_stability(writer: Writer, stability: Stability) -> dict[str, Any]:
    """Write the resampling's tables, and return its part of the summary."""
    for name, table in (
        ("membership", stability.membership),
        ("stability", stability.subgroups),
        ("selection", stability.paths),
        ("consensus", stability.group_paths),
    ):
        if len(table):
            writer.table(name, table)
    return {"Resamples": stability.n_resamples, "Halves": asdict(stability.halves)}


def _write_comparisons(writer: Writer, job: StudyJob, analysis: Analysis) -> None:
    people = analysis.participants.set_index("participant_id")
    phenotypes = job.study.phenotypes.reindex(people.index)
    phenotypes = phenotypes.drop(columns=list(identifying_columns(phenotypes)))
    labels = people["subgroup"].fillna(0).to_numpy(int)
    writer.table("weights", analysis.weights)
    if labels.max() > 1:
        data = analysis.data
        measured = job.study.people.dropna(axis=1, how="all").join(people["n_pairs"], how="right")
        if data.given is not None:
            phenotypes = phenotypes.drop(columns=defining_columns(labels, phenotypes))
        known = measured.join(phenotypes.rename(columns={c: f"{c} (phenotype)" for c in measured}))
        confounds = check_confounds(labels, known, data.settings.alpha, data.seed, data.families)
        writer.table("confounds", confounds)
        if len(phenotypes.columns):
            writer.table(
                "phenotypes", compare_subgroups(labels, phenotypes, data.seed, data.families)
            )


def _write_networks(writer: Writer, job: StudyJob, analysis: Analysis) -> None:
    data = analysis.data
    stems = {name: job.person_stems[name] for name in data.people.ids}
    write_networks(writer, data.networks, data.model.group_values, stems)


def _write_held_out(writer: Writer, job: StudyJob, analysis: Analysis) -> dict[str, Any]:
    return write_held_out(writer, analysis.held_out, analysis.data.families)


def _write_model(writer: Writer, job: StudyJob, analysis: Analysis) -> dict[str, Any]:
    """Write how people differ under the model, and what ``--apply-from`` needs of it."""
    data, strengths, dimensions = analysis.data, analysis.strengths, analysis.dimensions
    write_measures(writer, analysis.measures, dimensions, strengths)
    about = dict.fromkeys(strengths.columns, "The strength of this connection.")
    writer.table("strengths", strengths.reset_index(), about)
    writer.table("reliability", analysis.reliability)
    if dimensions.names:
        about = dict.fromkeys(dimensions.names, "The change in the strength per SD of the score.")
        writer.table("patterns", dimensions.pattern_table(data.description.connections), about)
    state = analysis.shared_model.to_dict() | {
        "Dimensions": dimensions.to_dict(),
        "RepetitionTime": job.study.repetition_times,
        "Score": float(analysis.shared_model.log_likelihoods(data.people).mean()),
    }
    write_json(writer.own(job.out / f"{job.stem}_model.json"), state)
    return {"Dimensions": dimensions.summary().to_dict("records")}


def _subgroup_evidence(writer: Writer, job: StudyJob, analysis: Analysis) -> dict[str, Any]:
    """Return the test of subgroups and, if it found none, those that it would have found."""
    data, settings = analysis.data, analysis.data.settings
    if not settings.finds_subgroups or settings.as_published or settings.confirmatory:
        return {"SubgroupTest": None}
    summary = {"SubgroupTest": asdict(analysis.test)}
    if settings.search == "refined" and not analysis.test.supported:
        sample = with_variables(data.people, data.description.design.layout.variables)
        summary["DetectableSubgroups"] = {
            "Paths": min(planting.PATHS, len(data.description.variables) // 2),
            "Weight": planting.detectable_subgroups(
                data.description,
                sample,
                data.estimates.strengths,
                alpha=settings.alpha,
                seed=data.seed,
            ),
            "Largest": planting.WEIGHTS[-1],
        }
    return summary


def _write_paths(writer: Writer, job: StudyJob, analysis: Analysis) -> None:
    writer.table("paths", analysis.paths)
    writer.table("fit", analysis.participants.drop(columns="walktrap"))
    _write_matrices(writer, job, analysis)
    if analysis.data.settings.scope != "pooled":
        _write_comparisons(writer, job, analysis)


#: None needs another's files, and each may return a part of the summary. The longest come first.
_PARTS: tuple[Callable[[Writer, StudyJob, Analysis], dict[str, Any] | None], ...] = (
    *(_subgroup_evidence, _write_networks, _write_held_out),
    *(_write_model, _write_paths, _write_extras),
)


def _write_tables(
    writer: Writer, job: StudyJob, analysis: Analysis, workers: Workers
) -> dict[str, Any]:
    """Write the tables that need no resampling, and return their part of the summary."""
    parts: list[dict[str, Any]] = [{} for _ in _PARTS]

    def write(positions: Ints) -> None:
        for k in positions.tolist():
            parts[k] = _PARTS[k](writer, job, analysis) or {}

    workers.run(write, np.arange(len(_PARTS)), "Checking the model and writing its tables")
    return {key: value for part in parts for key, value in part.items()}


def write_results(
    job: StudyJob, analysis: Analysis, stability: Stability | None, workers: Workers
) -> None:
    """Write every table of an analysis, and then its summary."""
    people, settings = analysis.participants, analysis.data.settings
    ids = people["participant_id"].tolist() if settings.scope != "pooled" else []
    writer = Writer(job.out, job.stem, GLOSSARY)
    summary = _write_tables(writer, job, analysis, workers)
    count = stability.n_resamples if stability else 0
    summary |= _write_stability(writer, stability) if stability else {}
    subgroups = people[["participant_id", "subgroup", "walktrap"]].assign(probability=np.nan)
    if stability and len(stability.membership):
        shares = stability.membership.set_index(["participant_id", "subgroup"])["probability"]
        own = pd.MultiIndex.from_frame(people[["participant_id", "subgroup"]])
        subgroups["probability"] = shares.reindex(own).to_numpy()
    writer.table("subgroups", subgroups)
    writer.finish(
        summary
        | {
            "Participants": [
                participants("Networks", people["participant_id"], analysis.data.excluded),
                *held_out_step(analysis.held_out),
            ],
            "PersonPages": ids if settings.person_pages or len(ids) == 1 else [],
            "Search": settings.search,
            "Series": analysis.data.kind.to_dict() | {"Description": analysis.data.kind_sentence},
            "SearchNote": analysis.data.search_note,
            "Modularity": analysis.partition.modularity,
            "Clustering": analysis.clustering,
            "Settings": asdict(settings),
            "TrendDegrees": analysis.data.prepared.trends,
            "Methods": gimme_methods(analysis, job, count),
        }
    )
    logger.info("%s: %s", job.title, analysis.data.kind_sentence)
    sizes = people["subgroup"].value_counts().sort_index().tolist()
    found = f"{len(sizes)} subgroups ({', '.join(map(str, sizes))})"
    logger.info(
        "%s: %s, %s, %s.",
        job.title,
        counted(len(analysis.data.people.ids), "person", "people"),
        counted(len(analysis.data.layout.targets), job.variable_noun),
        found if len(sizes) > 1 else "no subgroups",
    )
