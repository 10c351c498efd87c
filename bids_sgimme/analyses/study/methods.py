"""The methods text on who was analysed."""

from bids_sgimme.settings import Settings


def inclusion_methods(settings: Settings, repetition_times: list[float]) -> str:
    """Describe who was analysed."""
    spikes = (
        "Time points at which many regions were far out at once (mean robust z² above 5) were "
        "censored as spikes, except in ratings. "
    ) * (settings.gimme.censor_spikes and not settings.gimme.as_published)
    if not repetition_times:
        return f"{spikes}No repetition time was given, so usable time in seconds was not checked."
    times = ", ".join(f"{seconds:g}" for seconds in repetition_times)
    return f"{spikes}People needed {settings.people.min_time:g} s of usable data (TR {times} s)."
