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
        sentences.append(f"These participants answered {share:.0%} of their prompts.")
    if study.sample.times_of_day is not None:
        return [*sentences, "Lagged effects did not span a night or a missed prompt."]
    return [*sentences, "Lagged effects did not span an entry that was recorded as missed."]


def _people(study: Study, noun: str) -> str:
    causes = Counter(reason.cause for reason in people_left_out(study.exclusions).values())
    used, variables = len(study.sample.ids), counted(len(study.sample.variables), noun)
    if not causes:
        return f"Time series of {variables} were analysed in all {used:,} participants."
    reasons = "; ".join(f"{cause}, n = {count:,}" for cause, count in causes.most_common())
    return (
        f"Time series of {variables} were analysed in {used:,} of {used + causes.total():,} "
        f"participants, after {causes.total():,} had been excluded ({reasons})."
    )


def study_methods(job: StudyJob) -> str:
    """Describe who was analysed, by which rules, and what was mended in their series."""
    study, least = job.study, job.settings.people.min_time
    sentences = [_people(study, job.variable_noun), *(_diary(study) if study.diary else [])]
    if study.repetition_times and job.signal != "eeg":
        times = joined([f"{seconds:g}" for seconds in study.repetition_times], "or")
        sentences.append(f"The repetition time was {times} s.")
    if study.repetition_times and least:
        sentences.append(f"Participants needed at least {least:g} s of usable data.")
    if "n_spikes" in study.people and (spikes := int(study.people["n_spikes"].sum())):
        sentences.append(
            "Time points at which the mean squared robust z score of the series exceeded 5 were "
            f"censored as artefacts ({spikes:,} in all)."
        )
    return " ".join([*sentences, *describe_repairs(study.sample.repairs)])
