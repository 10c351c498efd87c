"""The methods text on who was analysed."""

from bids_sgimme.core.checks import describe_repairs
from bids_sgimme.settings import Settings
from bids_sgimme.signals.study import Study


def timing_methods(study: Study) -> list[str]:
    """Describe a diary's compliance, the lags that were not taken, and what was mended."""
    repairs = describe_repairs(study.sample.repairs)
    if not study.diary:
        return repairs
    counts, sentences = study.diary["compliance"], []
    if counts["n_prompts"].notna().all():
        share = counts["n_answered"].sum() / counts["n_prompts"].sum()
        sentences.append(f"The {len(counts):,} people answered {share:.0%} of their prompts.")
    if study.sample.times_of_day is not None:
        sentences.append("No lag was taken across a night or a missed prompt.")
    else:
        sentences.append("No lag was taken across a missed entry that the table shows.")
    return [*sentences, *repairs]


def inclusion_methods(settings: Settings, repetition_times: list[float], signal: str | None) -> str:
    """Describe who was analysed."""
    spikes = (
        "Time points at which many series were far out at once (mean robust z² above 5) were "
        "censored as spikes, except in ratings. "
    ) * settings.screens_spikes()
    if signal == "eeg":
        return f"{spikes}People needed {settings.people.min_time:g} s in usable windows."
    if not repetition_times:
        return f"{spikes}No repetition time was given, so usable time in seconds was not checked."
    times = ", ".join(f"{seconds:g}" for seconds in repetition_times)
    return f"{spikes}People needed {settings.people.min_time:g} s of usable data (TR {times} s)."
