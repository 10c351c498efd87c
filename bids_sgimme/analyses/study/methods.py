"""The methods text on who was analysed."""

from bids_sgimme.settings import Settings


def inclusion_methods(settings: Settings, repetition_times: list[float]) -> str:
    """Describe who was analysed."""
    if not repetition_times:
        return "No repetition time was given, so usable time in seconds was not checked."
    times = ", ".join(f"{seconds:g}" for seconds in repetition_times)
    return f"People needed {settings.people.min_time:g} s of usable data (TR {times} s)."
