"""Read a finished run as a pilot, and write the plan beside its results."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison.lengths import LENGTH
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.io.files import write_text
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.plan.pilot import Pilot, expected_reliability
from bids_sgimme.plan.power import needed_table, power_table
from bids_sgimme.plan.report import chapters, grant_paragraph
from bids_sgimme.settings.plan import Planning
from bids_sgimme.signals.base import Job
from bids_sgimme.study.analysis import Analysis

logger = logging.getLogger(__name__)

SIZES, LENGTHS = (20, 30, 45, 65, 100, 150, 250, 400, 600, 1000), (0.5, 1.0, 2.0, 4.0)
EFFECTS, AFFECTED_SHARE = (0.2, 0.5, 0.8), 0.05

GLOSSARY = Glossary(
    "plan",
    {
        "power": "The power to find a difference between two equal groups, for each number of "
        "people, length of series and planted effect.",
        "needed": "The people that 80% power takes, interpolated between the sizes that were "
        "tried. The smallest size stands for it or fewer, and n/a for more than the largest.",
        "lengths": "The reliability to expect at each length.",
    },
    {
        "length": "Length of each person's series, as a multiple of the pilot's.",
        "time_points": "That length in usable time points.",
        "minutes": "The same in minutes; n/a without a repetition time.",
        "n_connections": "Connections, chosen at random, on which the groups differ.",
        "d": "Their difference, in standard deviations of the pilot's median connection.",
        "effect": "The same difference, in the units of the strengths.",
        "n_people": "People in both groups together; in needed, for the whole-network test.",
        "n_people_connection": "People for a given affected connection to survive correction.",
        "power": "The chance that the whole-network test rejects.",
        "power_connection": "The chance that a given affected connection survives family-wise "
        "correction.",
        "reliability_low": "The lower figure for the median connection's split-half reliability.",
        "reliability_high": "The upper figure.",
    },
    {name: f"plan{name}.tsv" for name in ("power", "needed", "lengths")},
)


@dataclass(frozen=True)
class Gathered:
    """A pilot, what the summary is to say of it, and what is asked."""

    pilot: Pilot
    about: dict[str, Any]
    settings: Planning


def _covariates(gimme: Saved, ids: "pd.Index") -> pd.DataFrame:
    """Return each person's usable length and, where the run saved them, site and motion."""
    table = gimme.table("fit").set_index("participant_id")["n_pairs"].rename(LENGTH).to_frame()
    if quality := gimme.sibling("quality"):
        runs = quality.table("quality", ("site",)).query("used").groupby("participant_id")
        table = table.join(runs.agg(site=("site", "first"), mean_fd=("mean_fd", "mean")))
    return table.reindex(ids)


def gather(job: Job) -> Gathered:
    """Read the pilot from the results of S-GIMME, and check that the settings fit it."""
    gimme, study = (Saved.of(job.out, job.stem, name) for name in ("gimme", "study"))
    if not (gimme and study and gimme.has("strengths") and gimme.has("reliability")):
        raise DataError("These results hold no strengths to plan from. Run the analysis again.")
    strengths = gimme.numbers("strengths")
    connections, covariates = gimme.table("reliability"), _covariates(gimme, strengths.index)
    pilot = Pilot.of(strengths.to_numpy(), connections, covariates)
    if max(job.settings.planning.numbers("affected_connections"), default=0) > len(pilot.sd):
        raise UsageError(
            f"--affected-connections exceeds the pilot's {len(pilot.sd):,} connections. Give fewer."
        )
    about = {
        "People": len(strengths),
        "Connections": len(pilot.sd),
        "AdjustedFor": list(pilot.roles.values()),
        "TypicalSD": pilot.typical_sd,
        "Reliability": connections["reliability"].median(),
        "TimePoints": covariates[LENGTH].median(),
        "Minutes": study.table("people")["usable_seconds"].astype(float).median() / 60,
        "Alpha": gimme.summary["Settings"]["alpha"],
    }
    return Gathered(pilot, about, job.settings.planning)


def _lengths(about: dict[str, Any], lengths: list[float]) -> pd.DataFrame:
    table = pd.DataFrame({"length": lengths})
    table["time_points"] = (table["length"] * about["TimePoints"]).round()
    table["minutes"] = table["length"] * about["Minutes"]
    bounds = [expected_reliability(about["Reliability"], length) for length in lengths]
    table[["reliability_low", "reliability_high"]] = np.array(bounds)
    return table


def run(job: Job, gathered: Gathered, workers: Workers) -> None:
    """Simulate the studies, and write the tables and the paragraph for a grant."""
    pilot, about, asked = gathered.pilot, gathered.about, gathered.settings.numbers
    sizes = list(map(int, asked("sample_sizes") or SIZES))
    lengths = asked("scan_lengths") or list(LENGTHS)
    counts = asked("affected_connections") or {1, np.ceil(AFFECTED_SHARE * len(pilot.sd))}
    effects = [
        (int(count), d) for count in sorted(counts) for d in asked("effect_sizes") or EFFECTS
    ]
    seed = job.settings.execution.random_seed
    power = power_table(
        pilot, sizes, lengths, effects, alpha=about["Alpha"], seed=seed, workers=workers
    )
    tables = {"power": power, "needed": needed_table(power), "lengths": _lengths(about, lengths)}
    writer, paragraph = Writer(job.out, job.stem, GLOSSARY), grant_paragraph(about, tables)
    for name, table in tables.items():
        writer.table(name, table)
    write_text(writer.own(job.out / f"{job.stem}_plan.txt"), paragraph + "\n")
    writer.finish(about | {"Command": job.command, "Paragraph": paragraph, "Methods": []})
    logger.info("%s: %s", job.title, paragraph)


PLAN = Analysis(
    title="The plan of the next study", glossary=GLOSSARY, chapters=chapters, gather=gather, run=run
)
