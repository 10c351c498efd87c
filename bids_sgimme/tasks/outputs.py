"""Write the test of modulation: its tables, and its methods text."""

from collections.abc import Mapping

import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.driver import MeasureComparison, with_key
from bids_sgimme.comparison.glossary import GLOSSARY as COMPARISON
from bids_sgimme.comparison.methods import regression_methods
from bids_sgimme.comparison.outputs import record_of
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.report.wording import joined
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.study.participants import participants

#: By event, and by the column that was tested; None for the test of the mean.
Tests = Mapping[tuple[str, str | None], MeasureComparison]

GLOSSARY = Glossary(
    "modulation",
    {
        "modulation": "With --modulation: the mean change of each connection during an event, "
        "against all other times. At lag 0 it is a change in the partial correlation, and at lag 1 "
        "in the standardised weight.",
        "modulationdifferences": "With --test: whether that change differs between groups, or "
        "goes with a score.",
        "modulationestimates": "Each person's own change on every connection. One person's "
        "estimate is very noisy.",
    },
    dict(COMPARISON.columns) | {"event": "The event, as --modulation names it."},
)


def _methods(job: StudyJob, tests: Tests, bold: bool) -> list[str]:
    events = joined(list(dict.fromkeys(event for event, _ in tests)))
    what = "each partial correlation" if bold else "each contemporaneous and lagged connection"
    delayed = " Events were convolved with the canonical haemodynamic response." if bold else ""
    estimation = (
        f"Task modulation was estimated in each participant as the change in {what} during "
        f"{events}, relative to all other times, after removal of the mean evoked responses."
        f"{delayed} The estimator was a quadratic form of the prewhitened series that has an "
        "expectation of zero under stationarity (Rao, 1971), evaluated at the sample's mean "
        "network."
    )
    designs = {column: own.design for (_, column), own in tests.items()}
    tester = inputs.tester_of(job.settings)
    model, inference = regression_methods("Each change", list(designs.values()), tester)
    if any(designs):  # the same columns were tested on the connections, which was described before
        return [estimation, f"{model} Significance was assessed as for the connection strengths."]
    return [estimation, model, inference]


def _step(event: str, column: str | None) -> str:
    return f"Test of modulation by {event}" + (f", on {column}" if column else "")


def write_modulation(
    job: StudyJob, estimates: Mapping[str, pd.DataFrame], tests: Tests, bold: bool
) -> None:
    """Write the tests and everyone's estimates."""
    writer = Writer(job.out, job.stem, GLOSSARY)
    means = {event: own.table for (event, column), own in tests.items() if column is None}
    writer.table("modulation", with_key("event", means).drop(columns="contrast"))
    if differences := {key: own.table for key, own in tests.items() if key[1] is not None}:
        table = pd.concat(differences, names=["event", "tested"]).reset_index(["event", "tested"])
        writer.table("modulationdifferences", table)
    everyone = pd.concat(estimates, names=["event"])
    variables = list(dict.fromkeys(name for pair in everyone.columns for name in pair[:2]))
    everyone.columns = [f"{a} -> {b}" if lag else f"{a} -- {b}" for a, b, lag in everyone.columns]
    about = dict.fromkeys(everyone.columns, "The change of this connection during the event.")
    writer.table("modulationestimates", everyone.swaplevel().reset_index(), about)
    writer.finish(
        {
            "Variables": variables,
            "Alpha": inputs.tester_of(job.settings).alpha,
            "Tests": [
                {"Event": event} | record_of(own.design, own.omnibus_p)
                for (event, _), own in tests.items()
            ],
            "Participants": [
                participants(_step(*key), own.design.table.index, own.design.excluded)
                for key, own in tests.items()
            ],
            "Methods": _methods(job, tests, bold),
        }
    )
