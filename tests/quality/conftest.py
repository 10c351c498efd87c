import numpy as np
import pandas as pd
import pytest

from bids_sgimme.cli.app import main
from tests.signals.fmri.builders import SHAPE, VOLUMES, still, write_atlas, write_scan

PEOPLE = [f"sub-{k:02}" for k in range(1, 25)]


def write_person(root, k, source):
    """Patients, the odd numbers, move more and have one connection."""

    rng, patient = np.random.default_rng(list(source.encode())), k % 2
    confounds = still(seed=list(source.encode()), moved=range(40, 107) if k == 2 else ())
    confounds["framewise_displacement"] += 0.03 * patient + rng.uniform(0, 0.02)
    series = rng.normal(size=(VOLUMES, 4))
    series[:, 1] += 0.6 * patient * series[:, 2]
    values = 1000 + 10 * np.repeat(series.T, 2, axis=0)[:, None, None] * np.ones((*SHAPE, 1))
    write_scan(root, source, confounds=confounds, values=values)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """24 people at two sites, of whom the first has two runs and the second moved much."""
    folder = tmp_path_factory.mktemp("quality")
    root = folder / "fmriprep"
    for k, person in enumerate(PEOPLE, 1):
        for run in (1, 2) if k == 1 else (1,):
            write_person(root, k, f"{person}_task-rest_run-{run}")
    people = {"participant_id": PEOPLE, "diagnosis": ["patient", "control"] * 12}
    people |= {"site": ["Northgate"] * 12 + ["Southbank"] * 12, "coin": ["a", "a", "b", "b"] * 6}
    pd.DataFrame(people).to_csv(root / "participants.tsv", sep="\t", index=False)
    return root, write_atlas(folder / "atlas")


@pytest.fixture(scope="module")
def app(dataset):
    """Run the group level into one folder, so that the runs are extracted once."""
    root, atlas = dataset

    def run(*flags):
        out = root.parent / "out"
        usual = ["--atlas", atlas, "--nprocs", 1, "--no-ergodicity", "--resamples", 0]
        arguments = [root, out, "group", *usual, "--min-time", 120, *flags]
        assert main(list(map(str, arguments))) == 0
        return out

    return run
