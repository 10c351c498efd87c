"""Write the quality of a study's runs, and how motion goes with its networks and its tests."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.contrasts import Question
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.design import design_of
from bids_sgimme.comparison.driver import with_key
from bids_sgimme.comparison.scans import by_scan, in_order
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.confounds import confound_of
from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.core.reasons import shared_reason
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.quality.glossary import GLOSSARY
from bids_sgimme.quality.measures import (
    MotionCorrelation,
    connectivity,
    motion_correlation,
    network_distances,
    region_pairs,
)
from bids_sgimme.quality.report import Standings, chapters
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.signals.study import Run, Study, people_left_out
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.tables.sites import confound_column

_COLUMNS = [
    *("participant_id", "session", "task", "file", "site", "mean_fd", "max_fd", "n_volumes"),
    *("censored", "coverage", "tsnr", "degrees_of_freedom", "network_distance", "used", "reason"),
]


def everyone(study: Study) -> pd.DataFrame:
    """Return the phenotypes of the study's people, and of those who were left out."""
    left_out = study.left_out.reindex(columns=study.phenotypes.columns)
    return pd.concat([study.phenotypes.reindex(study.sample.ids), left_out]).infer_objects()


def _sites(job: StudyJob) -> "pd.Series[Any]":
    """Return everyone's site, if any is known, by id."""
    people = everyone(job.study)
    sites = confound_column(people, "site", job.settings.comparison.site_column)
    return pd.Series(np.nan, people.index) if sites is None else sites


def degrees_of_freedom(run: Run, n_kept: int) -> int:
    """Return what a run's uncensored time points leave once its regressors are removed."""
    return max(n_kept - run.n_regressors - 1, 0)


def _row(run: Run, values: Floats) -> dict[str, Any]:
    n_kept = int(run.quality.get("n_kept", (~np.isnan(values).all(axis=1)).sum()))
    return {
        "participant_id": run.participant_id,
        "session": run.session or None,
        "task": run.task or None,
        "file": run.file,
        "mean_fd": run.mean_fd,
        "n_volumes": len(values),
        "censored": 1 - n_kept / max(len(values), 1),
        "degrees_of_freedom": degrees_of_freedom(run, n_kept),
    } | run.quality


def quality_table(job: StudyJob) -> pd.DataFrame:
    """Return a row for every run: those used, those left out, and those that could not be read."""
    study, variables = job.study, job.study.sample.variables
    used = [
        (run, values)
        for runs, series in zip(study.runs, study.sample.runs, strict=True)
        for run, values in zip(runs, series, strict=True)
    ]
    runs = used + [(r, r.series.reindex(columns=variables).to_numpy(float)) for r in study.unused]
    table = pd.DataFrame([_row(*run) for run in runs])
    table["used"] = table.index < len(used)
    pairs = region_pairs(variables)
    networks = np.array([connectivity([values], pairs) for _, values in runs])
    table["network_distance"] = network_distances(
        networks, table["participant_id"].tolist(), table["used"].to_numpy()
    )
    reasons = {(e.participant_id, e.file): shared_reason(e.reason) for e in study.exclusions}
    gone = people_left_out(study.exclusions)
    table.loc[~table["used"], "reason"] = [
        str(reasons.get((run.participant_id, run.file)) or gone[run.participant_id])
        for run in study.unused
    ]
    unread = [
        {"participant_id": e.participant_id, "file": e.file, "used": False}
        | {"reason": str(shared_reason(e.reason))}
        for e in study.unread
    ]
    table = pd.DataFrame([*table.to_dict("records"), *unread]).reindex(columns=_COLUMNS)
    table["site"] = table["participant_id"].map(_sites(job))
    return table.sort_values(["participant_id", "file"], kind="stable", ignore_index=True)


def qcfc(job: StudyJob) -> MotionCorrelation | None:
    """Correlate the study's connections with head motion, if that is known of enough people."""
    study, setting = job.study, job.settings.comparison.motion_column
    # Motion that is not adjusted for is still shown.
    motion = confound_column(
        inputs.people_of(study), "motion", "auto" if setting == "none" else setting
    )
    if motion is None:
        return None
    first, second = pairs = region_pairs(study.sample.variables)
    places = study.regions[["x", "y", "z"]].to_numpy(float)
    return motion_correlation(
        np.array([connectivity(runs, pairs) for runs in study.sample.runs]),
        pd.to_numeric(motion, errors="coerce").to_numpy(float),
        np.linalg.norm(places[first] - places[second], axis=1),
        pd.factorize(_sites(job)[study.sample.ids], sort=True)[0] + 1,
        job.families,
        job.settings.execution.random_seed,
    )


def _imbalance(job: StudyJob, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Test each tested column against people's motion, censoring and lost runs, unadjusted."""
    measures = runs[runs["used"]].groupby("participant_id")[["mean_fd", "censored"]].mean()
    left_out = 1 - runs.groupby("participant_id")["used"].mean()
    measures = measures.reindex(left_out.index).assign(left_out=left_out)
    measures = measures.loc[:, measures.nunique() > 1]
    people = pd.concat([inputs.people_of(job.study), job.study.left_out]).infer_objects()
    scans, tables = in_order({"": people.reindex(measures.index)}), {}
    for column in inputs.tested_columns(job.settings) if measures.size else ():
        if confound_of(column) in ("motion", "scan length"):
            continue
        try:
            table, question, usual = inputs.asked(scans, Question(column), job.settings.comparison)
            design = design_of(table, question, Adjustment((), None, None, None, usual.family))
            found = inputs.tester_of(job.settings).test(design, {"": by_scan({"": measures})})
        except SgimmeError:  # the comparison of networks says why this column cannot be tested
            continue
        tables[question.name] = found[""].table[["measure", "contrast", "effect", "p_fwe"]].dropna()
    return tables


def _methods(motion: MotionCorrelation | None, n_sites: int) -> list[str]:
    sentence = (
        "To assess residual motion artefact, the correlation of each pair of regions was related "
        f"to mean head motion across participants{', within sites' if n_sites > 1 else ''} "
        "(QC-FC; Ciric et al., 2017)."
    )
    return [sentence] if motion else []


def gather(job: StudyJob) -> object:
    """Return what the tables depend on."""
    comparison = replace(job.settings.comparison, apply_from=None)
    return (
        job.study,
        job.settings.people,
        comparison,
        job.settings.gimme.alpha,
        inputs.signal_of(job),
    )


def run(job: StudyJob, gathered: object, workers: Workers) -> None:
    """Write the table of runs, QC-FC, and the tests of imbalance."""
    writer, runs, motion = Writer(job.out, job.stem, GLOSSARY), quality_table(job), qcfc(job)
    writer.table("quality", runs)
    scans = inputs.signal_of(job) == "bold" or bool(runs["mean_fd"].notna().any())
    if scans and (tests := _imbalance(job, runs)):
        writer.table("imbalance", with_key("tested", tests))
    summary: dict[str, Any] = {"Alpha": job.settings.gimme.alpha, "Scans": scans, "Motion": None}
    if motion:
        names = np.array(job.study.sample.variables)
        first, second = (names[at] for at in region_pairs(job.study.sample.variables))
        pairs = {"first": first, "second": second, "distance": motion.distances, "r": motion.r}
        writer.table("qcfc", pd.DataFrame(pairs))
        summary["Motion"] = {
            "People": motion.n_people,
            "Median": motion.median,
            "Chance": motion.chance,
            "P": motion.p,
            "DistanceDependence": motion.distance_dependence,
            "DistanceP": motion.distance_p,
        }
    writer.finish(summary | {"Methods": _methods(motion, runs["site"].nunique())})


QUALITY = Analysis(
    title="The check of the runs' quality",
    glossary=GLOSSARY,
    chapters=chapters,
    person_chapters=Standings,
    gather=gather,
    check_study=inputs.check_columns,
    run=run,
    reads=(),
)
