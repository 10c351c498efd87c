"""The methods text on who was analysed."""

from collections import Counter

from bids_sgimme.core.checks import describe_repairs
from bids_sgimme.report.wording import counted, joined
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.signals.study import Study, people_left_out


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
    sentences += [_people(study, job.variable_noun), *(_diary(study) if study.diary else [])]
    if study.repetition_times and job.signal != "eeg":
        times = joined([f"{seconds:g}" for seconds in study.repetition_times], "or")
        sentences.append(f"The repetition time was {times} s.")
    if "n_spikes" in study.people and (spikes := int(study.people["n_spikes"].sum())):
        sentences.append(
            "Time points at which the mean squared robust z score of the series exceeded 5 were "
            f"censored as artefacts ({spikes:,} in all)."
        )
    return " ".join([*sentences, *describe_repairs(study.sample.repairs)])
