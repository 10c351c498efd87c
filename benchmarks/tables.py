"""Memory and time of reading one long table, beside its size and ``pandas.read_csv``.

Run as ``python -m benchmarks.tables``.
"""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.settings import Settings
from bids_sgimme.tables.series import read_tables

PEOPLE, POINTS, VARIABLES = 300, 300, 20


def designs() -> dict[str, pd.DataFrame]:
    rng, count = np.random.default_rng(0), PEOPLE * POINTS
    ids = pd.DataFrame({"id": np.arange(PEOPLE).repeat(POINTS)})
    times = np.tile(np.arange(POINTS), PEOPLE)
    signals = pd.DataFrame(rng.normal(size=(count, VARIABLES))).add_prefix("R")
    ratings = pd.DataFrame(rng.integers(1, 8, (count, VARIABLES))).add_prefix("Q")
    scans = ids.assign(time=times).join(signals.round(4))
    return {
        "signals, 4 decimals": scans,
        "signals, 1 decimal": scans.round(1),
        "a row per region": scans[: count // 4].melt(["id", "time"], var_name="region"),
        "one-digit ratings": ids.assign(day=times // 6, beep=times % 6).join(ratings),
    }


def peak_bytes(task: Callable[[Path], object], path: Path) -> int:
    tracemalloc.start()
    task(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def seconds(task: Callable[[Path], object], path: Path) -> float:
    start = time.process_time()
    task(path)
    return time.process_time() - start


def read(path: Path) -> object:
    tables = read_tables(path, Settings())
    return tables.study(tables.ids, Settings())


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.csv"
        designs()["one-digit ratings"][:900].to_csv(path, index=False)
        read(path)  # for its imports
        for name, table in designs().items():
            table.to_csv(path, index=False)
            size, ours, theirs = (
                path.stat().st_size,
                seconds(read, path),
                seconds(pd.read_csv, path),
            )
            ratio = peak_bytes(read, path) / size
            print(
                f"{name}: {size / 1e6:.0f} MB; peak memory {ratio:.1f} times "
                f"that; {ours:.1f} CPU s, {ours / theirs:.0f} times pandas.read_csv"
            )


if __name__ == "__main__":
    main()
