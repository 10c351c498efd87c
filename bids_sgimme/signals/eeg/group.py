"""The group's tables of one task and session: measures, spectra, scalp power, and cleaning."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.files import read_tsv
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.aperiodic import fit_range
from bids_sgimme.signals.eeg.glossary import COMPONENT_COLUMNS, describe_power
from bids_sgimme.signals.eeg.measures import Measured, pool
from bids_sgimme.signals.eeg.saved import RecordingJob
from bids_sgimme.signals.plan import Outcome

Collected = Outcome[RecordingJob]


def shared_fit_range(recordings: Sequence[Collected], settings: Eeg) -> tuple[float, float]:
    """Return frequencies that every usable recording has, so that exponents can be compared."""
    edges = [recording.sidecar["LowPass"] for recording in recordings if not recording.exclusion]
    return fit_range(settings, min(edges, default=float("inf")))


def _row(recording: Collected) -> dict[str, Any]:
    job, record = recording.job, recording.sidecar
    bad, parts = record.get("BadChannels"), record.get("Components")
    return {
        "participant_id": job.person,
        "file": job.file,
        "seconds": record.get("Seconds"),
        "usable_seconds": record.get("UsableSeconds"),
        "channels": record.get("Channels"),
        "bad_channels": None if bad is None else len(bad),
        "components": parts,
        "removed_components": parts and len(record["RemovedComponents"]),
        "reason": recording.exclusion and recording.exclusion.reason,
    }


def write_cleaning(writer: Writer, recordings: Sequence[Collected]) -> None:
    """Write what was done to each recording, and to each of its components."""
    writer.table("recordings", pd.DataFrame(map(_row, recordings)))
    jobs = [recording.job for recording in recordings if recording.sidecar.get("Components")]
    if jobs:
        tables = {(j.person, j.file): read_tsv(j.output("components")) for j in jobs}
        table = pd.concat(tables, names=["participant_id", "file"]).reset_index([0, 1])
        writer.table("components", table, COMPONENT_COLUMNS)


def _measured(recording: Collected) -> Measured:
    spectrum, topography = map(recording.job.output, ("spectrum", "topography"))
    return Measured(recording.sidecar, read_tsv(spectrum), read_tsv(topography, ("channel",)))


def write_measures(
    writer: Writer, people: dict[str, list[Collected]], settings: Eeg, span: tuple[float, float]
) -> pd.DataFrame:
    """Write everyone's measures, with the background fitted over ``span``, and return them."""
    pooled = {who: pool([*map(_measured, own)], span) for who, own in people.items()}
    table = pd.DataFrame({who: own.measures for who, own in pooled.items()}).T
    table = table[list(dict.fromkeys(name for own in pooled.values() for name in own.measures))]
    table = table.rename_axis("participant_id")
    about = describe_power(settings.bands, settings.eeg_anchor_bands)
    writer.table("power", table.reset_index(), about)
    for name in ("spectrum", "topography"):
        tables = {who: getattr(own, name) for who, own in pooled.items()}
        writer.table(name, pd.concat(tables, names=["participant_id"]).reset_index(0), about)
    return table
