"""S-GIMME's speed beside R gimme's, in one run. Needs ``Rscript`` with gimme 10.0.

R takes ten minutes; ``--r-seconds`` takes its time from an earlier run instead.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.common import SHARED, cpu_seconds, read_people, run_process
from bids_sgimme import SGIMME
from bids_sgimme.simulate import simulate_sgimme

SIM_DATA = SHARED / "reference" / "gimme" / "inputs" / "simData"
SGIMME_COMMAND = Path(sys.executable).with_name("sgimme")

# gimme() looks its arguments up in the caller's frame, so it is called at the top level.
R_SCRIPT = """
suppressMessages(library(gimme))
files <- list.files(commandArgs(TRUE)[1], pattern = "^sub-", full.names = TRUE)
people <- setNames(lapply(files, read.delim), basename(files))
before <- proc.time()
fit <- gimme(data = people, out = commandArgs(TRUE)[2], subgroup = TRUE, plot = FALSE)
cat("\\n", sum((proc.time() - before)[1:2]), "\\n")
"""


def r_seconds() -> float:
    """Return the CPU time of R's own example, without start-up and plots."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "run.R")
        script.write_text(R_SCRIPT)
        usage = run_process(["Rscript", script, SIM_DATA, Path(folder, "out")])
    return float(usage.output.split()[-1])


def unit_parser(description: str) -> argparse.ArgumentParser:
    """Return the parser of a benchmark that measures in R's time for ``simData``."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--r-seconds", type=float, help="R's time, as measured on this machine.")
    return parser


def unit_of(arguments: argparse.Namespace) -> float:
    """Return R's time, running R if need be."""
    return arguments.r_seconds or r_seconds()


def main() -> None:
    unit = unit_of(unit_parser(__doc__).parse_args())
    print(f"R gimme on simData: {unit:.0f} CPU s")
    people = read_people(SIM_DATA)
    as_r = SGIMME(stop="model fit", as_published=True)
    large = simulate_sgimme(n_people=150, n_subgroups=3).series
    for name, seconds, target in (
        ("SGIMME.fit on simData, as R", cpu_seconds(lambda: as_r.fit(people), 51), 40_000),
        (
            "SGIMME.fit on simData, by default",
            cpu_seconds(lambda: SGIMME().fit(people), 21),
            10_000,
        ),
        (
            "150 people, guards and stability",
            cpu_seconds(lambda: SGIMME().fit(large).resample(), 1),
            20,
        ),
    ):
        print(f"{name}: {seconds:.4f} CPU s, {unit / seconds:,.0f} times R (target {target:,})")


if __name__ == "__main__":
    main()
