"""The outputs that the model's settings add."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.gimme.analysis import Analysis, Result
from bids_sgimme.gimme.results.dynamics import networks, simulated_runs, whiteness_table
from bids_sgimme.gimme.results.graphs import group_graph, person_graph
from bids_sgimme.gimme.results.instruments import latent_path_table, loading_table
from bids_sgimme.gimme.results.rtables import r_files
from bids_sgimme.gimme.results.solutions import find_solutions
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.exports import write_graphml, write_r_csv
from bids_sgimme.signals.base import StudyJob

logger = logging.getLogger(__name__)


def person_stem(job: StudyJob, name: str) -> str:
    """Return the stem of one model's files; the pooled model's lie with the group's."""
    return f"{job.stem}_sub-all" if job.settings.gimme.scope == "pooled" else job.person_stems[name]


def _write_series(writer: Writer, job: StudyJob, analysis: Analysis) -> None:
    targets = analysis.layout.targets
    at = [analysis.sample.variables.index(name) for name in targets]
    for network in networks(analysis):
        series = {
            "predicted": [network.predictions(run) for run in network.runs],
            "residuals": [network.residuals(run) for run in network.runs],
        }
        try:
            series["simulated"] = [r[:, at] for r in simulated_runs(network, None, analysis.seed)]
        except DataError as error:
            logger.warning("%s", error)
        for name, runs in series.items():
            table = pd.DataFrame(np.concatenate(runs), columns=targets)
            about = dict.fromkeys(targets, "A modelled variable.")
            writer.table(name, table, about, stem=person_stem(job, network.name))


def _write_exports(writer: Writer, job: StudyJob, analysis: Analysis, result: Result) -> None:
    settings, nodes = analysis.settings, result.variables
    if settings.r_format:
        for name, table, header in r_files(analysis, result):
            write_r_csv(writer.own(job.out / f"{job.stem}_rgimme" / name), table, header)
    if settings.graphml:
        pairs, folder = analysis.covariances(), job.out / f"{job.stem}_graphml"
        write_graphml(writer.own(folder / "group.graphml"), group_graph(result.paths, pairs, nodes))
        for name, paths in result.paths.groupby("participant_id"):
            graph = person_graph(paths, pairs[pairs["participant_id"] == name], nodes)
            write_graphml(writer.own(folder / "individual" / f"{name}.graphml"), graph)


def write_extras(
    writer: Writer, job: StudyJob, analysis: Analysis, result: Result
) -> dict[str, Any]:
    """Write what the model's settings add, and return their part of the summary."""
    settings, layout = analysis.settings, analysis.layout
    summary: dict[str, Any] = {
        "Variables": layout.nodes,
        "Exogenous": layout.nodes[len(layout.targets) :],
    }
    writer.table("whiteness", whiteness_table(analysis))
    if result.excluded:
        reasons = pd.Series(result.excluded, name="reason").rename_axis("participant_id")
        writer.table("unmodelled", reasons.reset_index())
    if layout.has_covariances:
        writer.table("covariances", analysis.covariances())
    if analysis.responses is not None:
        writer.table("responses", analysis.responses)
    if settings.latent:
        writer.table("loadings", loading_table(analysis))
        writer.table("miiv", latent_path_table(analysis))
    if settings.multiple_solutions:
        solutions = find_solutions(analysis)
        writer.table("solutions", solutions.summary)
        writer.table("alternatives", solutions.paths)
        summary["AllSolutions"] = solutions.complete
    if settings.save_series:
        _write_series(writer, job, analysis)
    _write_exports(writer, job, analysis, result)
    return summary
