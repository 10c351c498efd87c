"""The writing of S-GIMME's results."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison import planting
from bids_sgimme.core.privacy import identifying_columns
from bids_sgimme.gimme.analysis import Analysis, Result
from bids_sgimme.gimme.description import with_variables
from bids_sgimme.gimme.evidence.associations import check_confounds, compare_subgroups
from bids_sgimme.gimme.evidence.summary import Stability
from bids_sgimme.gimme.glossary import GLOSSARY, SIMILARITIES
from bids_sgimme.gimme.methods import gimme_methods, preparation_methods, size_methods
from bids_sgimme.gimme.model_outputs import person_stem, write_extras
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.files import write_json
from bids_sgimme.report.wording import counted
from bids_sgimme.signals.base import StudyJob

logger = logging.getLogger(__name__)


def _write_matrices(writer: Writer, job: StudyJob, result: Result, refined: bool) -> None:
    names, paths, lags = result.variables, result.paths, job.settings.gimme.lags + 1
    position = pd.Index(names)
    lag, beta = paths["lag"].to_numpy(), paths["beta"].to_numpy()
    cells = (lag, position.get_indexer(paths["target"]), position.get_indexer(paths["source"]))
    counts = np.zeros((lags, len(names), len(names)))
    np.add.at(counts, cells, 1)
    for k, own in enumerate(counts):
        measure = f"Number of people with the lag-{k} path"
        writer.matrix(f"count{k}", own, names, measure, diagonal=k > 0)
    for person, rows in paths.groupby("participant_id").indices.items():
        weights, stem = np.zeros_like(counts), person_stem(job, person)
        weights[tuple(axis[rows] for axis in cells)] = beta[rows]
        for k, own in enumerate(weights):
            measure = f"Unstandardised lag-{k} path weight of a unified SEM; 0 if absent"
            writer.matrix(f"beta{k}", own, names, measure, diagonal=k > 0, stem=stem)
    if result.similarity is not None:
        lowest = job.settings.gimme.similarity_threshold == "lowest"
        measure = SIMILARITIES["strengths" if refined else job.settings.gimme.similarity]
        measure += ", less the minimum" if lowest else ", with the lowest set to zero"
        compared = result.similarity.index.tolist()
        writer.matrix("similarity", result.similarity.to_numpy(), compared, measure, directed=False)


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


def _write_comparisons(writer: Writer, job: StudyJob, analysis: Analysis, result: Result) -> None:
    people = result.participants.set_index("participant_id")
    phenotypes = job.study.phenotypes.reindex(people.index)
    phenotypes = phenotypes.drop(columns=list(identifying_columns(phenotypes)))
    labels = people["subgroup"].fillna(0).to_numpy(int)
    writer.table("weights", analysis.weights)
    if labels.max() > 1:
        measured = job.study.people.dropna(axis=1, how="all").join(people["n_pairs"], how="right")
        known = measured.join(phenotypes.rename(columns={c: f"{c} (phenotype)" for c in measured}))
        confounds = check_confounds(labels, known, analysis.settings.alpha, analysis.seed)
        writer.table("confounds", confounds)
        if len(phenotypes.columns):
            writer.table("phenotypes", compare_subgroups(labels, phenotypes, analysis.seed))


def _write_description(writer: Writer, job: StudyJob, analysis: Analysis) -> None:
    """Write everyone's strengths, and what ``--apply-from`` needs to describe other people."""
    strengths = analysis.strengths
    about = dict.fromkeys(strengths.columns, "The strength of this connection.")
    writer.table("strengths", strengths.reset_index(), about)
    writer.table("reliability", analysis.reliability)
    state = analysis.shared_model.to_dict() | {"RepetitionTime": job.study.repetition_times}
    state["Score"] = float(analysis.shared_model.log_likelihoods(analysis.people).mean())
    write_json(writer.own(job.out / f"{job.stem}_model.json"), state)


def _detectable(analysis: Analysis) -> dict[str, Any]:
    """Return the subgroups that a sample without any would have shown."""
    description = analysis.described[0]
    sample = with_variables(analysis.people, description.variables)
    weight = planting.detectable_subgroups(
        description, sample, alpha=analysis.settings.alpha, seed=analysis.seed
    )
    paths = min(planting.PATHS, len(sample.variables) // 2)
    return {"Paths": paths, "Weight": weight, "Largest": planting.WEIGHTS[-1]}


def _methods(job: StudyJob, analysis: Analysis, result: Result, resamples: int) -> list[str]:
    settings, note = analysis.settings, analysis.search_note
    departures = [note, "Its individual paths have no standard errors."] if note else []
    if not analysis.is_refined:
        many = settings.stop != job.settings.gimme.stop and not note
        departures += size_methods(many, result.clustering)
    return gimme_methods(
        settings,
        resamples,
        fiml="fiml" in result.participants,
        departures=departures + preparation_methods(analysis.prepared),
        on_band=bool(analysis.filtered.any()),
        denoised=any(own.factor > 1 for own in analysis.denoising),
    )


def _write_networks(
    writer: Writer, job: StudyJob, analysis: Analysis, result: Result
) -> dict[str, Any]:
    """Write the tables that need no resampling, and return their part of the summary."""
    people, settings = result.participants, analysis.settings
    writer.table("paths", result.paths)
    writer.table("fit", people.drop(columns="walktrap"))
    _write_matrices(writer, job, result, analysis.is_refined)
    if settings.scope != "pooled":
        _write_comparisons(writer, job, analysis, result)
    _write_description(writer, job, analysis)
    summary = write_extras(writer, job, analysis, result)
    tested = settings.finds_subgroups and not (settings.as_published or settings.confirmatory)
    if tested and analysis.is_refined and not analysis.test.supported:
        summary["DetectableSubgroups"] = _detectable(analysis)
    return summary | {"SubgroupTest": asdict(analysis.test) if tested else None}


def write_results(
    job: StudyJob, analysis: Analysis, result: Result, resample: Callable[[], Stability | None]
) -> None:
    """Write every table of an analysis, most of them while it is resampled, then its summary."""
    people, settings = result.participants, analysis.settings
    writer = Writer(job.out, job.stem, GLOSSARY)
    written = analysis.workers.begin(partial(_write_networks, writer, job, analysis, result))
    stability, summary = resample(), written()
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
            "Search": settings.search,
            "SearchNote": analysis.search_note,
            "Modularity": result.modularity,
            "Clustering": result.clustering,
            "Settings": asdict(settings),
            "TrendDegrees": analysis.prepared.trends,
            "Methods": _methods(job, analysis, result, count),
        }
    )
    sizes = people["subgroup"].value_counts().sort_index().tolist()
    found = f"{len(sizes)} subgroups ({', '.join(map(str, sizes))})"
    logger.info(
        "%s: %d people, %s, %s.",
        job.title,
        len(analysis.people.ids),
        counted(len(analysis.layout.targets), job.variable_noun),
        found if len(sizes) > 1 else "no subgroups",
    )
