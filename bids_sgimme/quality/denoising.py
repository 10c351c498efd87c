"""``--compare-denoising``: repeat the study's tests under other ways of denoising."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.run import COMPARISON
from bids_sgimme.comparison.run_conditions import PAIRED
from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.core.reasons import Reason, shared_reason
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.data import ModelData
from bids_sgimme.gimme.description import split_half_reliability
from bids_sgimme.gimme.specification import study_model_data
from bids_sgimme.io.derivatives import Saved, Writer, record_failure
from bids_sgimme.quality.denoising_report import chapters
from bids_sgimme.quality.glossary import DENOISING_GLOSSARY
from bids_sgimme.quality.measures import connectivity, region_pairs
from bids_sgimme.quality.run import degrees_of_freedom, everyone, qcfc
from bids_sgimme.settings.signals import Extraction
from bids_sgimme.signals.base import DatasetJob, StudyJob
from bids_sgimme.signals.fmri.extracted import denoised_anew
from bids_sgimme.signals.study import assemble
from bids_sgimme.study.analysis import Analysis, AnyAnalysis

#: ICA-AROMA's images are other files, so it is compared only with and without the global signal.
STRATEGIES = ("simple", "scrubbing", "compcor")
_DESCRIBED = {
    "simple": "24 motion terms with white matter and CSF",
    "scrubbing": "24 motion and 8 tissue terms with scrubbing",
    "compcor": "24 motion terms with anatomical CompCor",
    "ica_aroma": "ICA-AROMA with white matter and CSF",
}
_CONNECTION = ["tested", "contrast", "first", "second", "lag"]


def label_of(settings: Extraction) -> str:
    """Name a way of denoising."""
    return (
        f"{settings.denoise_strategy}+gsr" if settings.global_signal else settings.denoise_strategy
    )


def alternatives(main: Extraction) -> list[Extraction]:
    """List the usual strategies with and without the global signal, but for the main one."""
    names = ("ica_aroma",) if main.denoise_strategy == "ica_aroma" else STRATEGIES
    every = [
        replace(main, denoise_strategy=name, global_signal=gsr)
        for name in names
        for gsr in (False, True)
    ]
    return [settings for settings in every if settings != main]


def _denoised(job: StudyJob, extraction: Extraction) -> StudyJob:
    """Denoise a study's runs in another way, and apply the rules of inclusion again."""
    settings, main = replace(job.settings, extraction=extraction), job.study
    runs = [denoised_anew(run, confounds, extraction) for run, confounds in job.undenoised]
    try:
        study = assemble(runs, [], settings, main.regions)
    except SgimmeError as error:
        causes = pd.Series([run.unusable.cause for run in runs if run.unusable]).mode()
        raise SgimmeError(Reason.saved(causes[0], causes[0])) if len(causes) else error from None
    study = replace(study.with_phenotypes(everyone(main)), visits=main.visits)
    return replace(
        job, study=study, settings=settings, title=f"{job.title}, {label_of(extraction)}"
    )


def _correlation(one: Any, other: Any) -> float:
    """Correlate two tables or columns in the cells that both have."""
    first, second = (
        pd.Series(part.to_numpy(float).ravel()) for part in one.align(other, join="inner")
    )
    return float(first.corr(second)) if min(first.nunique(), second.nunique()) > 2 else np.nan


def _departures(job: StudyJob) -> pd.DataFrame:
    """Return how each person's correlations differ from the sample's mean."""
    sample = job.study.sample
    pairs, names = region_pairs(sample.variables), np.array(sample.variables)
    columns = pd.MultiIndex.from_arrays([names[at] for at in pairs])
    table = pd.DataFrame([connectivity(runs, pairs) for runs in sample.runs], sample.ids, columns)
    return table - table.mean()


def _subgroups(data: ModelData, gimme: Saved | None) -> dict[str, float]:
    """Repeat the test of whether there are subgroups, if the main analysis made it."""
    if gimme is None or not gimme.summary["SubgroupTest"]:
        return {}
    test, labels = data.subgroups
    main = gimme.table("subgroups").set_index("participant_id")["subgroup"].dropna()
    own, main = pd.Series(labels, data.people.ids).align(main, join="inner")
    divided = min(own.nunique(), main.nunique()) > 1
    return {
        "n_subgroups": int(labels.max()),
        "subgroups_p": test.p_value,
        "subgroups_agreement": adjusted_rand(own, main) if divided else np.nan,
    }


def _describe(job: StudyJob, main: StudyJob, workers: Workers) -> dict[str, float]:
    """Measure what a strategy keeps of a study, and how much motion it leaves."""
    study, motion, data = job.study, qcfc(job), study_model_data(job, workers)
    reliability = pd.Series(split_half_reliability(*data.description.half_strengths(data.people)))
    kept = [
        sum(
            degrees_of_freedom(run, int((~np.isnan(values).all(axis=1)).sum()))
            for run, values in zip(runs, series, strict=True)
        )
        for runs, series in zip(study.runs, study.sample.runs, strict=True)
    ]
    return {
        "n_people": len(study.sample.ids),
        "degrees_of_freedom": float(np.median(kept)),
        "qcfc": motion.median if motion else np.nan,
        "qcfc_chance": motion.chance if motion else np.nan,
        "qcfc_distance": motion.distance_dependence if motion else np.nan,
        "reliability": reliability[data.description.connections["lag"].to_numpy() == 0].mean(),
        "network_agreement": _correlation(_departures(job), _departures(main)),
    } | _subgroups(data, Saved.of(main.out, main.stem, "gimme"))


def _repeat(analysis: AnyAnalysis, job: StudyJob | DatasetJob, workers: Workers) -> None:
    """Run a comparison just as the main analysis does, if the settings ask for it."""
    if not analysis.wanted(job.settings):
        return
    try:
        analysis.run(job, analysis.gather(job), workers)
    except SgimmeError as error:
        record_failure(job.out, job.stem, analysis.name, error)


def _comparisons(root: Path) -> dict[str, Saved]:
    return {s.stem: s for own in (COMPARISON, PAIRED) for s in Saved.find(root, own.name)}


def _tests(main: Saved, own: Saved | None) -> Iterator[dict[str, Any]]:
    """Yield a row for each of the main analysis's tests, with its result under a strategy."""
    effects = [
        saved.table("connections", ("tested", "contrast", "first", "second")).set_index(_CONNECTION)
        for saved in (main, own or main)
    ]
    for tested in main.summary["Tests"]:
        if own is None or tested not in own.summary["Tests"]:
            yield {"tested": tested, "reason": "the test cannot be made in the people who remain"}
            continue
        about, (theirs, ours) = own.summary["Tests"][tested], (e.loc[tested] for e in effects)
        yield {
            "tested": tested,
            "n_tested": about["People"],
            "p": about["OmnibusP"],
            "n_fdr": int((ours["q"] <= own.summary["Alpha"]).sum()),
            "pattern_agreement": _correlation(ours["d"], theirs["d"]),
        }


def _rows(
    job: DatasetJob, extraction: Extraction, out: Path, workers: Workers
) -> dict[str, list[dict[str, Any]]]:
    """Return the rows of one strategy by stem. The main strategy's results are only read."""
    is_main, described, studies = out == job.out, {}, []
    for main in (replace(study, out=job.out) for study in job.studies if study.undenoised):
        try:
            study = main if is_main else replace(_denoised(main, extraction), out=out)
            described[main.stem] = dict[str, Any](_describe(study, main, workers))
        except SgimmeError as error:
            described[main.stem] = {"reason": shared_reason(error).cause}
            continue
        studies.append(study)
        if not is_main:
            _repeat(COMPARISON, study, workers)
    if studies and not is_main:
        _repeat(PAIRED, replace(job, out=out, studies=tuple(studies)), workers)
    mains, found = _comparisons(job.out), _comparisons(out)
    paired = [
        stem for stem, saved in mains.items() if saved.analysis == PAIRED.name and "_atlas-" in stem
    ]
    head = {"strategy": label_of(extraction), "main": is_main}
    # Without any study, a comparison of sessions fails for the reason that they do.
    fallback = {} if studies else next(iter(described.values()), {})
    return {
        stem: [
            head | test | described.get(stem, fallback)
            for test in (_tests(mains[stem], found.get(stem)) if stem in mains else [{}])
        ]
        for stem in (*described, *paired)
    }


def _methods(table: pd.DataFrame) -> list[str]:
    """Describe the strategies that gave a result."""
    others = table["strategy"][table["reason"].isna() & ~table["main"]]
    families = [name for name in _DESCRIBED if others.isin([name, f"{name}+gsr"]).any()]
    repeated = ", and the tests were repeated" if {"tested", "n_subgroups"} & {*table} else ""
    models = "; ".join(_DESCRIBED[name] for name in families)
    sentence = (
        "As a sensitivity analysis, the regional series were denoised with and without global "
        f"signal regression under each of these models: {models}. "
        f"The inclusion criteria were applied again under each{repeated}."
    )
    return [sentence] if families else []


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Keep the repeated analyses from repeating the main one's warnings."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def gather(job: DatasetJob) -> object:
    """Return what the results depend on."""
    studies = [(inputs.dependencies(s), s.study, s.undenoised) for s in job.studies if s.undenoised]
    settings = job.settings
    return studies, settings.extraction, settings.people, settings.regions, settings.gimme


def run(job: DatasetJob, gathered: object, workers: Workers) -> None:
    """Write a table for each study, and for each comparison of sessions or tasks."""
    main = job.settings.extraction
    with _without_warnings():
        rows, others = _rows(job, main, job.out, workers), alternatives(main)
    for done, extraction in enumerate(others):
        workers.progress("Comparing denoising", done, len(others))
        with tempfile.TemporaryDirectory() as folder, _without_warnings():
            for stem, own in _rows(job, extraction, Path(folder), workers).items():
                rows[stem] += own
    workers.progress("Comparing denoising", len(others), len(others))
    for stem, own in rows.items():
        table = pd.DataFrame(own)
        columns = [name for name in DENOISING_GLOSSARY.columns if name in table or name == "reason"]
        table, writer = table.reindex(columns=columns), Writer(job.out, stem, DENOISING_GLOSSARY)
        writer.table("denoising", table)
        writer.finish({"Alpha": job.settings.gimme.alpha, "Methods": _methods(table)})


DENOISING = Analysis(
    title="The comparison of denoising strategies",
    glossary=DENOISING_GLOSSARY,
    chapters=chapters,
    wanted=lambda settings: settings.extraction.compare_denoising,
    gather=gather,
    run=run,
    reads=("gimme", COMPARISON.name, PAIRED.name),
)
