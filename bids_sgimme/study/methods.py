"""The methods text on who was analysed."""

from collections import Counter

from bids_sgimme.core.checks import describe_repairs
from bids_sgimme.core.reasons import shared_reason
from bids_sgimme.report.wording import counted, joined
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.signals.study import Run, Study, people_left_out
from bids_sgimme.tasks.responses import LEAD, TAIL


def _diary(study: Study) -> list[str]:
    """Describe the compliance of those analysed, and the lags that were not taken."""
    counts, sentences = study.diary["compliance"], []
    counts = counts[counts["participant_id"].isin(study.sample.ids)]
    if counts["n_prompts"].notna().all():
        share = counts["n_answered"].sum() / counts["n_prompts"].sum()
        sentences.append(f"Compliance among them was {share:.0%} of the prompts.")
    if study.sample.times_of_day is not None:
        return [*sentences, "Lagged effects were not estimated across nights or missed prompts."]
    return [*sentences, "Lagged effects were not estimated across missed prompts."]


def _people(study: Study, noun: str) -> str:
    causes = Counter(reason.cause for reason in people_left_out(study.exclusions).values())
    used, variables = len(study.sample.ids), counted(len(study.sample.variables), noun)
    if not causes:
        who = f"all {used:,} participants" if used > 1 else "one participant"
        return f"Time series of {variables} were analysed in {who}."
    reasons = "; ".join(f"{cause} (n = {count:,})" for cause, count in causes.most_common())
    why = "reasons for exclusion were" if len(causes) > 1 else "reason for exclusion was"
    return (
        f"Time series of {variables} were analysed in {used:,} of {used + causes.total():,} "
        f"participants. The {why}: {reasons}."
    )


def _parts(study: Study, noun: str) -> list[str]:
    """Count the runs of those analysed, and the variables, that were left out."""
    used, sentences = set(study.sample.ids), []
    for kind, name in {"run": "run", "region": noun}.items():
        causes = Counter(
            shared_reason(item.reason).cause
            for item in study.exclusions
            if item.excluded == kind and (kind == "region" or item.participant_id in used)
        )
        if count := causes.total():
            sentences.append(f"The analysis left out {counted(count, name)} ({'; '.join(causes)}).")
    return sentences


def _response_model(runs: list[Run]) -> list[str]:
    """Describe the regressors. A single event has no mean response, and so no spline."""
    kinds = [run.event_table["trial_type"] for run in runs if run.event_table is not None]
    terms = "a boxcar, the canonical haemodynamic response, its temporal derivative"
    if all(len(own) < 2 for own in kinds):
        return [f"The response was modelled by {terms} and its linear change over the run."]
    spline = f"a cubic spline from {LEAD:g} s before the onset to {TAIL:g} s after the offset"
    reduced = sum(run.shared_spline for run in runs)
    shared = f"its canonical haemodynamic response and by {spline} that was common to all types."
    if reduced == len(runs):
        return [f"Each type of event was modelled by {shared}"]
    sentences = [
        f"Each type of event was modelled by {terms}, its linear change over the run, and {spline}."
    ]
    if any((own.value_counts() == 1).sum() > 1 for own in kinds):
        sentences.append("Types that occurred only once in a run shared one spline.")
    if reduced:
        sentences.append(
            f"In {counted(reduced, 'run')} with too few degrees of freedom for this, each type was "
            "modelled by its canonical response and by one spline common to all types."
        )
    return sentences


def response_methods(job: StudyJob) -> list[str]:
    """Return the paragraph on the removal of responses to events, if any were removed."""
    every = [run for own in job.study.runs for run in own]
    if not (runs := [run for run in every if run.n_response_regressors]):
        return []
    denoised = any(
        run.regressors is not None and run.n_regressors > run.n_response_regressors for run in runs
    )
    where = "" if len(runs) == len(every) else f" in the {counted(len(runs), 'run')} with events"
    counts = [run.n_response_regressors for run in runs]
    spent = " to ".join(map(str, sorted({min(counts), max(counts)})))
    sentences = [
        f"Mean evoked responses were regressed out of every series{where}"
        f"{', jointly with the confounds,' if denoised else ''} before connections were estimated "
        "(Cole et al., 2019).",
        *_response_model(runs),
        f"This used {spent} degrees of freedom per run.",
    ]
    if job.settings.gimme.convolve:
        sentences.append(
            "For the search for paths, the canonical response to the modelled events was retained."
        )
    return [" ".join(sentences)]


def _criteria(job: StudyJob) -> list[str]:
    people, sentences = job.settings.people, []
    if people.max_mean_fd:
        sentences.append(
            f"Runs with a mean framewise displacement above {people.max_mean_fd:g} mm were "
            "excluded."
        )
    if people.exclude:
        sentences.append("Runs that the authors had listed for exclusion were not analysed.")
    if job.study.repetition_times and people.min_time:
        sentences.append(
            f"Participants were included if they had at least {people.min_time:g} s of usable data."
        )
    return sentences


def study_methods(job: StudyJob) -> str:
    """Describe who was analysed, by which rules, and what was mended in their series."""
    study, sentences = job.study, _criteria(job)
    sentences += [_people(study, job.variable_noun), *_parts(study, job.variable_noun)]
    sentences += _diary(study) if study.diary else []
    if study.repetition_times and job.signal != "eeg":
        times = joined([f"{seconds:g}" for seconds in study.repetition_times], "or")
        sentences.append(f"The repetition time was {times} s.")
    if "n_spikes" in study.people and (spikes := int(study.people["n_spikes"].sum())):
        sentences.append(
            "Time points at which the mean squared robust z score of the series exceeded 5 were "
            f"censored as artefacts ({spikes:,} in all)."
        )
    return " ".join([*sentences, *describe_repairs(study.sample.repairs)])
