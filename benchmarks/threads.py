"""Two threads against one on 1,000 people, beside what two processes gain on this machine."""

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache

from bids_sgimme import SGIMME
from bids_sgimme.series import Series
from bids_sgimme.simulate import simulate_sgimme

ROUNDS = 21


@cache
def people() -> Series:
    return simulate_sgimme(n_people=1000, n_subgroups=3).series


def wall_seconds(threads: int) -> float:
    series, start = people(), time.perf_counter()
    SGIMME(n_jobs=threads).fit(series)
    return time.perf_counter() - start


def main() -> None:
    threads, processes = [], []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(wall_seconds, 1).result()
        wall_seconds(2)
        for _ in range(ROUNDS):
            alone = wall_seconds(1)
            threads.append(alone / wall_seconds(2))
            other = pool.submit(wall_seconds, 1)
            processes.append(alone / wall_seconds(1) + alone / other.result())
    print(f"Two threads: {statistics.median(threads):.2f} times one (target 1.6)")
    print(f"Two separate processes: {statistics.median(processes):.2f} times one")


if __name__ == "__main__":
    main()
