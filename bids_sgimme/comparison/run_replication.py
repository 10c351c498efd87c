"""``--apply-from``: use a finished run's model on new people, and test what it found."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.contrasts import Design, Question
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.design import design_of
from bids_sgimme.comparison.driver import with_key
from bids_sgimme.comparison.glossary import REPLICATION_GLOSSARY
from bids_sgimme.comparison.methods import replication_methods
from bids_sgimme.comparison.outputs import participants_of
from bids_sgimme.comparison.replication import (
    found_contrasts,
    replicate_connections,
    replicate_effects,
)
from bids_sgimme.comparison.report_replication import replication_chapters
from bids_sgimme.comparison.strengths import Strengths
from bids_sgimme.core.errors import DataError, MissingInputError, UsageError
from bids_sgimme.core.messages import listed
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.series import Sample, describe_mismatch
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.description import Description
from bids_sgimme.gimme.inputs.prepare import as_modelled
from bids_sgimme.gimme.model.design import with_variables
from bids_sgimme.gimme.shared_model import SharedModel
from bids_sgimme.gimme.specification import intervals_of
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.io.files import read_json, require_folder
from bids_sgimme.io.migration import migrated_copy
from bids_sgimme.settings.comparison import Comparison
from bids_sgimme.settings.model import Modelling
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.signals.study import SAME_TR, Study
from bids_sgimme.study.analysis import Analysis, Partition
from bids_sgimme.study.participants import participants
from bids_sgimme.study.report import regions_of
from bids_sgimme.tasks.events import with_modelled_events

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Discovery:
    """What a finished run left of one study."""

    model: dict[str, Any]
    regions: list[str]
    modelling: Modelling  #: how its series were prepared
    as_published: bool  #: then its autoregressions were not corrected for denoising
    strengths: pd.DataFrame
    shared: pd.DataFrame  #: ``source``, ``target`` and ``lag`` of its group paths
    repetition_times: list[float]
    effects: pd.DataFrame | None  #: its connections.tsv, if it tested anything
    omnibus_p: dict[str, float]  #: by what it tested
    covariates: dict[str, Any]  #: the settings that named its covariates

    def as_modelled(self, study: Study) -> tuple[Sample, dict[str, str]]:
        """Prepare a study's series as this run prepared its own; say why some cannot be."""
        events = [name for name in self.modelling.convolve if name not in self.regions]
        study = with_modelled_events(study, self.modelling)
        intervals = intervals_of(study, one_each=bool(self.modelling.convolve))
        given = with_variables(study.sample, [*self.regions, *events])
        return as_modelled(given, self.modelling, intervals)


def _saved_model(root: Path, copy: Path, stem: str) -> Saved:
    """Find the same study's model, or else the only one."""
    found = Saved.find(copy, "gimme")
    if not found:
        raise MissingInputError(
            f"--apply-from: {root} holds no finished group analysis.",
            Reason("the folder of --apply-from holds no finished analysis"),
        )
    same = [saved for saved in found if saved.stem == stem] or found
    if len(same) > 1:
        raise UsageError(
            f"--apply-from: {root} holds {listed([Path(s.stem).name for s in same])}, and none is "
            f"{Path(stem).name}. Select the same task, session and atlas.",
            Reason("the folder of --apply-from holds several studies, and none is this one"),
        )
    if not inputs.model_path(same[0]).exists():
        raise DataError(
            f"--apply-from: {root} has no model.json, which version 0.1.0 did not write. Run that "
            "analysis again.",
            Reason("the results of --apply-from are from version 0.1.0, which saved no model"),
        )
    return same[0]


def _check_same_design(job: StudyJob, study: Saved, regions: list[str]) -> None:
    """Refuse other regions, or another TR. Regions that the discovery had to drop may be there."""
    exclusions = (study.sibling("inclusion") or study).table("exclusions")
    dropped = set(exclusions["region"].dropna()) - set(regions)
    ours = [name for name in job.study.sample.variables if name not in dropped]
    if mismatch := describe_mismatch(ours, regions):
        raise DataError(
            f"--apply-from: these people's regions are not the model's: the sample {mismatch}. "
            "Give the same atlas and --regions as that run.",
            Reason("the regions differ from those of the model in --apply-from"),
        )
    theirs = study.summary["RepetitionTimes"]
    for time in job.study.repetition_times if theirs else ():
        if not min(theirs) / SAME_TR <= time <= max(theirs) * SAME_TR:
            raise DataError(
                f"--apply-from: these scans have a repetition time (TR) of {time:g} s, and the "
                f"model's had {listed([f'{t:g}' for t in theirs])} s, so its lags and filter do "
                "not apply. Analyse them by themselves.",
                Reason("the repetition time differs from that of the model in --apply-from"),
            )


def gather(job: StudyJob) -> tuple[Discovery, object]:
    """Read and check the finished run; return it, and all else that the results depend on."""
    root = require_folder(job.settings.comparison.apply_from or Path())
    with migrated_copy(root) as copy:
        return _discovery(job, root, _saved_model(root, copy, job.stem)), inputs.dependencies(job)


def _discovery(job: StudyJob, root: Path, saved: Saved) -> Discovery:
    study, tests = saved.sibling("study"), saved.sibling("comparison")
    if study is None:
        raise MissingInputError(
            f"--apply-from: {root} lacks its study's summary. Run it again.",
            Reason("the results of --apply-from lack their study's summary"),
        )
    regions = regions_of(study)
    _check_same_design(job, study, regions)
    paths, settings = saved.table("paths").query("level == 'group'"), saved.summary["Settings"]
    return Discovery(
        model=read_json(inputs.model_path(saved)),
        regions=regions,
        as_published=settings["as_published"],
        modelling=replace(
            inputs.modelling_of(settings, regions),
            convolve=tuple(settings["convolve"]),
            response_length=settings["response_length"],
        ),
        strengths=saved.numbers("strengths"),
        shared=paths[["source", "target", "lag"]].drop_duplicates(ignore_index=True),
        repetition_times=study.summary["RepetitionTimes"],
        effects=tests.table("connections", ("tested", "first", "second", "contrast"))
        if tests
        else None,
        omnibus_p={k: own["OmnibusP"] for k, own in tests.summary["Tests"].items()}
        if tests
        else {},
        covariates=tests.summary["Settings"] if tests else {},
    )


def _covariates(job: StudyJob, discovery: Discovery) -> Comparison:
    """Adjust as the discovery did, except where this run says otherwise."""
    ours = job.settings.comparison
    unset = {
        k: v for k, v in discovery.covariates.items() if getattr(ours, k) == getattr(Comparison, k)
    }
    return replace(ours, **unset)


def _effects(
    job: StudyJob,
    discovery: Discovery,
    description: Description,
    series: Strengths,
    whole_scans: pd.DataFrame,
    notes: list[str],
) -> tuple[dict[str, pd.DataFrame], list[Design]]:
    """Test each of the discovery's comparisons again; add to ``notes`` what could not be."""
    findings, patterns, designs = {}, {}, []
    tester, scans = inputs.tester_of(job.settings), inputs.scans_of(job.study)
    for tested, before in () if discovery.effects is None else discovery.effects.groupby("tested"):
        try:
            asked = inputs.asked(scans, Question(tested), _covariates(job, discovery))
            compared, design = series.design(*asked, tester.seed)
        except (UsageError, DataError) as error:
            logger.warning("%s", error)
            notes.append(
                f"The discovery's test of {tested} was not repeated: {error.reason.cause}."
            )
            continue
        own = compared.samples[""]
        strengths = (
            description.transform(own) if compared.censored_alike else whole_scans.loc[own.ids]
        )
        found = found_contrasts(before, discovery.omnibus_p[tested], tester.alpha)
        singly, whole = replicate_effects(design, strengths, before, found, tester.alpha)
        notes += design.notes
        if whole.empty:
            notes.append(f"The groups of {tested} are not the discovery's, so it was not tested.")
        else:
            findings[tested], patterns[tested] = singly, whole
            designs.append(design)
    tables = {"effectreplication": findings, "patternreplication": patterns}
    return {name: with_key("tested", parts) for name, parts in tables.items() if parts}, designs


def _shared(
    job: StudyJob, discovery: Discovery, description: Description, strengths: pd.DataFrame
) -> pd.DataFrame:
    """Test the discovery's shared connections, allowing for relatives."""
    people = pd.DataFrame({"family": job.families}, strengths.index)
    design = None
    with suppress(DataError):  # a few people can be placed, though nothing can be tested in them
        design = design_of(people, Question(), Adjustment(family="family"))
    means = discovery.strengths[description.columns].mean().to_numpy()
    before = description.connections.assign(discovery=means)
    return replicate_connections(
        design, strengths, before, discovery.shared, job.settings.gimme.alpha
    )


def _cautions(job: StudyJob, discovery: Discovery) -> list[str]:
    notes = []
    if both := discovery.strengths.index.intersection(job.study.sample.ids).tolist():
        notes.append(
            f"If these ids are the discovery's people, this is no replication: {listed(both)}."
        )
    if bool(discovery.repetition_times) != bool(job.study.repetition_times):
        notes.append("One of the samples has no known repetition time, so that was not checked.")
    return notes


def run(job: StudyJob, gathered: tuple[Discovery, object], workers: Workers) -> None:
    """Place and score the new people, and test the discovery's connections and effects in them."""
    discovery, alpha = gathered[0], job.settings.gimme.alpha
    model, notes = SharedModel.from_dict(discovery.model), _cautions(job, discovery)
    description = model.description
    given = with_variables(job.study.sample, discovery.regions)
    sample = discovery.as_modelled(job.study)[0]
    strengths, chances = description.transform(sample), model.probabilities(sample)
    applied = pd.DataFrame(
        {
            "subgroup": chances.dropna().idxmax(axis=1).astype("Int64"),
            "probability": chances.max(axis=1),
            "log_likelihood": model.log_likelihoods(sample),
        },
        index=strengths.index,
    )
    series = Strengths.of(
        {"": given}, replace(discovery.modelling, convolve=()), inputs.signal_of(job)
    )
    tables, designs = _effects(job, discovery, description, series, strengths, notes)
    tables["sharedreplication"] = _shared(job, discovery, description, strengths)
    writer = Writer(job.out, job.stem, REPLICATION_GLOSSARY)
    each = {f"probability_{k}": f"Probability of subgroup {k}." for k in chances.columns}
    writer.table("applied", applied.join(chances.set_axis(list(each), axis=1)).reset_index(), each)
    about = dict.fromkeys(strengths.columns, "The person's strength on this connection.")
    writer.table("strengths", strengths.reset_index(), about)
    for name, table in tables.items():
        writer.table(name, table)
    for note in notes:
        logger.warning("%s: %s", job.title, note)
    writer.finish(
        {
            "DiscoveryPeople": len(discovery.strengths),
            "Subgroups": chances.shape[1],
            "DiscoveryScore": discovery.model["Score"],
            "Score": float(applied["log_likelihood"].mean()),
            "Alpha": alpha,
            "Notes": notes,
            "Participants": [
                participants("Under the discovery's model", series.present[""], series.unusable),
                *(participants_of(design, "Replication of the test") for design in designs),
            ],
            "Methods": replication_methods(designs, len(tables.get("effectreplication", ()))),
        }
    )


REPLICATION = Analysis(
    title="The replication",
    glossary=REPLICATION_GLOSSARY,
    chapters=replication_chapters,
    wanted=lambda settings: settings.comparison.apply_from is not None,
    gather=gather,
    run=run,
    partition=Partition("Discovery's subgroup", "applied", "subgroup"),
)
