"""The size of the report at 10,000 people.

    sgimme demo demo
    python -m benchmarks.report demo

Every table of a finished run that has rows by person is repeated under new ids, with noise on its
numbers so that it does not compress unduly. The report is then built from a copy.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.workflows.steps.pages import GROUP_PAGE, report_bundle


def _repeat(path: Path, times: int, rng: np.random.Generator) -> None:
    table = pd.read_csv(path, sep="\t", dtype={"participant_id": str})
    if "participant_id" not in table:
        return
    copies = [
        table.assign(participant_id=table["participant_id"] + f"x{k}") for k in range(1, times)
    ]
    table = pd.concat([table, *copies], ignore_index=True)
    for name in table.select_dtypes(float):
        if (table[name].dropna() % 1).any():
            table[name] *= rng.uniform(0.7, 1, len(table))
    table.to_csv(path, sep="\t", index=False, na_rep="n/a")


def main() -> None:
    """Print the size of the page, and the time that building it takes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a finished run")
    parser.add_argument("--people", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, help="where to save the page")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        group = shutil.copytree(options.out / "group", Path(name) / "group")
        count = len(pd.read_csv(next(group.glob("*_people.tsv")), sep="\t"))
        times = -(-options.people // count)
        for path in sorted(group.glob("*.tsv")):
            _repeat(path, times, rng)
        start = time.process_time()
        report_bundle(group.parent, group.parent, GROUP_PAGE)
        page, seconds = group.parent / GROUP_PAGE, time.process_time() - start
        print(
            f"{count * times:,} people: {page.stat().st_size / 1e6:.1f} MB in {seconds:.0f} CPU s"
        )
        if options.keep:
            shutil.copy(page, options.keep)


if __name__ == "__main__":
    main()
