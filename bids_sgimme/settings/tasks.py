"""Settings of task events."""

from dataclasses import dataclass

from bids_sgimme.settings.base import Section, option


@dataclass(frozen=True)
class Tasks(Section):
    """Task events."""

    remove_responses: bool = option(
        True,
        "Take the mean response to each kind of event out of the series, so that regions do not "
        "seem connected because they respond to the same events. Events in --convolve are "
        "modelled instead, and --as-published leaves all responses in.",
    )
    modulation: tuple[str, ...] = option(
        (),
        "Test across people which connections change during these events: values of trial_type in "
        "events.tsv, or columns of 0 and 1. With --test, also whether groups differ in that.",
        metavar="EVENT",
    )
