"""Hybrid, VAR and missing-cell searches beside R gimme's, in one run. Needs gimme 10.0.

R takes about five minutes.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import SHARED, cpu_seconds, read_people, run_process
from bids_sgimme import SGIMME

INPUTS = SHARED / "reference" / "gimme" / "inputs"

# gimme() looks its arguments up in the caller's frame, so it is called at the top level.
R_SCRIPT = """
suppressMessages(library(gimme))
files <- list.files(commandArgs(TRUE)[1], pattern = "^sub-", full.names = TRUE)
people <- setNames(lapply(files, read.delim), basename(files))
before <- proc.time()
fit <- gimme(data = people, plot = FALSE, stop_crit = "standard", {arguments})
cat("\\n", sum((proc.time() - before)[1:2]), "\\n")
"""


def r_seconds(people: dict[str, pd.DataFrame], arguments: str) -> float:
    """Return the CPU time of one call, without start-up, files and plots."""
    with tempfile.TemporaryDirectory() as folder:
        for name, table in people.items():
            table.to_csv(Path(folder, f"{name}.tsv"), sep="\t", index=False, na_rep="NA")
        script = Path(folder, "run.R")
        script.write_text(R_SCRIPT.format(arguments=arguments))
        return float(run_process(["Rscript", script, folder]).output.split()[-1])


def main() -> None:
    small, rng = read_people(INPUTS / "small"), np.random.default_rng(0)
    scattered = {k: t.mask(rng.random(t.shape) < 0.1) for k, t in list(small.items())[::2]}
    for name, people, arguments, model, target in (
        ("hybrid", small, "hybrid = TRUE", "hybrid", 2000),
        ("VAR", small, "VAR = TRUE", "var", 2000),
        ("10% of cells missing", scattered, "ar = TRUE", "usem", 200),
    ):
        search = SGIMME(model=model, as_published=True, subgroups=False)
        ours, theirs = cpu_seconds(partial(search.fit, people), 11), r_seconds(people, arguments)
        print(
            f"{name}, {len(people)} people: {1000 * ours:.0f} ms against {theirs:.0f} s, "
            f"{theirs / ours:,.0f} times R (target {target:,})",
            flush=True,
        )


if __name__ == "__main__":
    main()
