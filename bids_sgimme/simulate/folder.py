"""Write a simulated sample as a folder that ``sgimme fit`` takes."""

import logging
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from bids_sgimme.core.errors import OutputError
from bids_sgimme.io.files import read_json, write_json, write_tsv
from bids_sgimme.settings.gimme import Simulation
from bids_sgimme.simulate.networks import SimulatedSample, simulate_sgimme

logger = logging.getLogger(__name__)


def write_truth(out: Path, sample: SimulatedSample) -> None:
    """Write each person's true subgroup as a phenotype, and the true paths."""
    people = {"participant_id": list(sample.series), "true_subgroup": sample.labels}
    write_tsv(out / "participants.tsv", pd.DataFrame(people))
    write_tsv(out / "truth" / "edges.tsv", sample.paths)
    write_tsv(
        out / "truth" / "subgroups.tsv",
        pd.DataFrame(people).rename(columns={"true_subgroup": "subgroup"}),
    )


def write_simulation(out: Path, design: Simulation, seed: int) -> None:
    """Write one table per person. Only an empty folder or an earlier simulation is written to."""
    record = out / "truth" / "design.json"
    if out.exists() and not record.exists() and (out.is_file() or any(out.iterdir())):
        raise OutputError(f"{out} is not an empty folder. Simulate into a new one.")
    sample = simulate_sgimme(random_state=seed, **asdict(design))
    for name in read_json(record)["People"] if record.exists() else ():
        (out / Path(f"{name}.tsv").name).unlink(missing_ok=True)
    write_json(record, {"Design": asdict(design), "Seed": seed, "People": list(sample.series)})
    for name, series in sample.series.items():
        write_tsv(out / f"{name}.tsv", series)
    write_truth(out, sample)
    logger.info("Wrote %d people to %s. The true paths are in truth/.", design.n_people, out)
