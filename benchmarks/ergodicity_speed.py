"""CPU time and Monte Carlo error beside EGAnet, which ``Rscript`` must find; and large samples.

python -m benchmarks.ergodicity_speed [networks] [test] [large]
"""

import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import SHARED, cpu_seconds, run_process
from bids_sgimme.core.series import as_sample
from bids_sgimme.core.workers import SERIAL
from bids_sgimme.ergodicity.analysis import DynamicNetworks
from bids_sgimme.ergodicity.complexity import SizeEstimator
from bids_sgimme.ergodicity.estimator import DynamicEGA
from bids_sgimme.ergodicity.index import Multiplex, information_index, scrambler
from bids_sgimme.settings.ergodicity import Ergodicity

_R = """
suppressMessages(library(EGAnet))
data <- read.delim(commandArgs(TRUE)[1]); names(data)[1:2] <- c("ID", "Group")
cpu <- function(code) sum(system.time(code)[c(1, 2, 4, 5)])
fit <- function() dynEGA(data, level = c("individual", "group", "population"), corr = "pearson",
                         ncores = 1, seed = 1, verbose = FALSE)
options(warn = -1); sink(nullfile()); model <- fit()
"""
_NETWORKS = "found <- median(replicate(3, cpu(fit())))"
_TEST = """
index <- replicate(20, ergoInfo(model, use = "unweighted")$EII)
seconds <- cpu(test <- boot.ergoInfo(model, use = "unweighted", ncores = 1, verbose = FALSE))
found <- c(seconds, sd(index), sd(test$boot.ergoInfo), length(test$boot.ergoInfo))
"""
_LARGE = """
from bids_sgimme import DynamicEGA, ergodicity_test
from bids_sgimme.simulate.factors import simulate_factors
series = simulate_factors({}, 200, {}, (4, 2)).series
print(DynamicEGA().fit(series).labels_.max(), "clusters, r", ergodicity_test(series).effect_size)
"""


def eganet(name: str, code: str) -> list[float]:
    path = SHARED / "reference/ergodicity" / name / "input.tsv"
    script = f"{_R}{code}\nsink(); cat(found)"
    return [float(word) for word in run_process(["Rscript", "-e", script, path]).output.split()]


def read(name: str) -> tuple[dict[str, pd.DataFrame], pd.Series]:
    people = pd.read_csv(SHARED / "reference/ergodicity" / name / "input.tsv", sep="\t").groupby(
        "id"
    )
    return {key: rows.iloc[:, 2:] for key, rows in people}, people["group"].first()


def only_networks(series: dict[str, pd.DataFrame], groups: dict[str, object]) -> None:
    analysis = DynamicNetworks(as_sample(series), Ergodicity(), SERIAL)
    for members in analysis.members(groups).values():
        analysis.pooled(members)


def networks() -> None:
    """Time the 33 networks and their communities; and our whole fit, with its gated clusters."""
    for name in ("ergodic", "two_groups", "fmri"):
        series, groups = read(name)
        ours = cpu_seconds(partial(only_networks, series, groups.to_dict()), 15)
        whole = cpu_seconds(lambda s=series, g=groups: DynamicEGA().fit(s, groups=g), 15)
        (theirs,) = eganet(name, _NETWORKS)
        print(f"{name}: EGAnet {theirs:.2f} s, ours {ours:.3f} s, {theirs / ours:.0f} times")
        print(f"  with distances and clusters {whole:.3f} s, {theirs / whole:.1f} times")


def test(checked: int = 60) -> None:
    """Run both at their defaults, and check some of our repeats against far more draws."""
    settings = Ergodicity(scale_series=False)
    analysis = DynamicNetworks(as_sample(read("fmri")[0]), settings, SERIAL)
    edges, population = np.array([n.edges for n in analysis.networks]), analysis.population
    few = replace(settings, eii_repeats=100)
    equal = cpu_seconds(lambda: information_index(edges, population, few), 3)
    start = time.process_time()
    index = information_index(edges, population, settings)
    ours = time.process_time() - start
    multiplex = Multiplex(edges, population, settings)
    tables = (multiplex.table(scrambler(0, repeat)) for repeat in range(checked))
    sizes = np.array([SizeEstimator.fit(t, 3000, True, [k])[1].mean for k, t in enumerate(tables)])
    pooled = SizeEstimator.fit(multiplex.population_table(), 100_000, True, [0])[1].mean
    exact = (population.n_communities + 1) ** (sizes / pooled / np.log(edges.shape[1]) / 2)
    error = np.sqrt(np.mean((index.null[:checked] - exact) ** 2))
    theirs, their_error, their_sd, repeats = eganet("fmri", _TEST)
    print(f"EGAnet, {repeats:.0f} repeats: {theirs:.0f} s")
    print(f"ours, 100 repeats: {equal:.2f} s, {theirs / equal:.0f} times")
    print(f"ours, {index.n_repeats} repeats: {ours:.2f} s, {theirs / ours:.0f} times")
    print(f"error of one repeat: EGAnet {their_error:.4f}, ours {error:.4f}")
    print(f"SD of the null: EGAnet {their_sd:.4f}, ours {index.null.std():.4f}")


def large() -> None:
    for people, regions in ((1000, 20), (50, 100)):
        usage = run_process([sys.executable, "-c", _LARGE.format(people, regions)])
        print(
            f"{people} × {regions}: {usage.cpu_seconds:.0f} s, {usage.peak_gib:.2f} GiB,", end=" "
        )
        print(usage.output, end="", flush=True)


if __name__ == "__main__":
    for part in (networks, test, large):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
