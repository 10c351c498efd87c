"""Time ``--help`` beside a Python that does nothing:  python -m benchmarks.startup."""

import statistics
import sys
import time

from benchmarks.common import run_process

TARGET_SECONDS = 0.5
CALLS = {
    "python": "pass",
    "bids-sgimme --help": "from bids_sgimme.cli.app import main; main(['--help'])",
    "sgimme --help": "from bids_sgimme.cli.tools import main; main(['--help'])",
}


def timed(code: str) -> tuple[float, float]:
    start = time.perf_counter()
    usage = run_process([sys.executable, "-c", code])
    return usage.cpu_seconds, time.perf_counter() - start


def main() -> None:
    print(f"Medians of 15 calls. The target is {TARGET_SECONDS} s.")
    for name, code in CALLS.items():
        cpu, wall = map(statistics.median, zip(*(timed(code) for _ in range(15)), strict=True))
        print(f"{name:20} {cpu:.3f} CPU s  {wall:.3f} s elapsed")


if __name__ == "__main__":
    main()
