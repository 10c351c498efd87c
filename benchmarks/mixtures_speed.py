"""Time latent profiles and growth mixtures beside scikit-learn, mclust and lcmm, on one thread.

Profiles get the very same starts in every program. The peers stop at a gain of 1e-6 in
log-likelihood, and we at 1e-8. Needs Rscript with mclust and lcmm; without, those are skipped.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from benchmarks.common import SHARED, cpu_seconds, run_process
from bids_sgimme.io.files import write_tsv
from bids_sgimme.mixtures.growth.estimator import GrowthMixture
from bids_sgimme.mixtures.profiles.estimator import LatentProfiles
from bids_sgimme.mixtures.profiles.indicators import as_indicators
from bids_sgimme.mixtures.profiles.model import GaussianModel
from bids_sgimme.simulate.classes import simulate_profiles, simulate_trajectories

REFERENCE = SHARED / "reference" / "mixtures"
COUNTS = range(1, 9)

MCLUST = """
suppressMessages(library(mclust))
arguments <- commandArgs(TRUE); name <- arguments[2]
x <- as.matrix(read.table(file.path(arguments[1], "x.txt"))); d <- ncol(x)
total <- apply(x, 2, var) * (nrow(x) - 1) / nrow(x); scale <- prod(total)^(1 / d)
control <- emControl(tol = 1e-9, itmax = 5000); seconds <- 0; best <- c()
for (K in 1:8) {
  starts <- as.matrix(read.table(file.path(arguments[1], paste0(K, ".txt"))))
  variance <- list(modelName = name, d = d, G = K, scale = scale, shape = total / scale)
  if (name == "VVI") {
    variance$scale <- rep(scale, K); variance$shape <- matrix(total / scale, d, K)
  }
  expect <- get(paste0("estep", name)); iterate <- get(paste0("me", name))
  from <- function(means) {
    start <- list(pro = rep(1 / K, K), mean = matrix(means, d, K), variance = variance)
    iterate(x, expect(x, start)$z, control = control, warn = FALSE)$loglik
  }
  seconds <- seconds + sum(system.time(found <- apply(starts, 1, from))[1:2])
  best <- c(best, max(found, na.rm = TRUE))
}
cat(seconds, best)
"""
LCMM = """
suppressMessages(library(lcmm))
arguments <- commandArgs(TRUE); K <- as.integer(arguments[2]); set.seed(0)
long <- read.delim(arguments[1]); long$id <- as.integer(factor(long$participant_id))
one <- hlme(y ~ time, random = ~time, subject = "id", data = long, verbose = FALSE)
seconds <- sum(system.time(fit <- gridsearch(rep = 5, maxiter = 30, minit = one,
  hlme(y ~ time, random = ~time, mixture = ~time, subject = "id", ng = K, data = long,
       verbose = FALSE)))[1:2])
cat(seconds, fit$loglik)
"""


def in_r(package: str, script: str, folder: Path, *arguments: object) -> list[float] | None:
    """Return the numbers that a script prints, or None if R lacks the package."""
    probe = ["Rscript", "-e", f"library({package})"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        print(f"{package}: not installed")
        return None
    (folder / "peer.R").write_text(script, encoding="utf-8")
    output = run_process(["Rscript", folder / "peer.R", *map(str, arguments)]).output
    return [float(word) for word in output.split()]


def scikit_learn(z: np.ndarray, starts: dict[int, np.ndarray]) -> list[float]:
    began, best = time.process_time(), []
    for count, means in starts.items():
        options = {"covariance_type": "diag", "tol": 1e-6 / len(z), "max_iter": 5000}
        options |= {"init_params": "random_from_data", "weights_init": np.full(count, 1 / count)}
        options |= {"precisions_init": np.tile(1 / z.var(axis=0), (count, 1))}
        fits = [GaussianMixture(count, means_init=own, **options).fit(z) for own in means]
        sound = [fit for fit in fits if fit.covariances_.min() > 1e-3]
        best.append(max(fit.lower_bound_ for fit in sound) * len(z))
    return [time.process_time() - began, *best]


def show(name: str, theirs: list[float] | None, seconds: float, best: list[float]) -> None:
    if theirs:
        lead = " ".join(f"{gap:+.2f}" for gap in np.subtract(best, theirs[1:]))
        print(f"{name}: {theirs[0]:.2f} s, ours {seconds:.3f} s, {theirs[0] / seconds:.1f} times")
        print(f"    our log-likelihood less theirs: {lead}")


def profiles(folder: Path, n_starts: int) -> None:
    table = pd.read_csv(REFERENCE / "lpa_sim120.tsv", sep="\t").filter(regex="^x")
    data, starts = as_indicators(table), {}
    np.savetxt(folder / "x.txt", data.z)
    for count in COUNTS:
        model, rng = GaussianModel(data, count, "free"), np.random.default_rng([0, count])
        starts[count] = model.means(model.starts(rng, n_starts if count > 1 else 1))
        np.savetxt(folder / f"{count}.txt", starts[count].reshape(len(starts[count]), -1))
    for structure, name in (("pooled", "EEI"), ("free", "VVI")):
        models = [LatentProfiles(k, structure=structure, n_starts=n_starts) for k in COUNTS]
        seconds = cpu_seconds(lambda models=models: [model.fit(table) for model in models], 1)
        best = [model.loglik_ for model in models]
        show(f"mclust, {structure}", in_r("mclust", MCLUST, folder, folder, name), seconds, best)
    show("scikit-learn, free", scikit_learn(data.z, starts), seconds, best)


def growth(folder: Path, n_starts: int) -> None:
    path = REFERENCE / "growth_sim500.tsv"
    long = pd.read_csv(path, sep="\t")
    for count in (2, 3):
        theirs = in_r("lcmm", LCMM, folder, path, count)
        for model in (GrowthMixture(count, n_starts=5), GrowthMixture(count)):
            seconds = cpu_seconds(lambda model=model: model.fit(long))
            name = f"lcmm, K={count}, its 5 starts and our {model.n_starts}"
            show(name, theirs, seconds, [model.loglik_])


def memory(folder: Path, n_starts: int) -> None:
    means = np.random.default_rng(0).normal(size=(4, 7))
    tables = {
        "profiles": simulate_profiles(100_000, means, missing=0.02),
        "growth": simulate_trajectories(20_000, 3, jitter=0.3),
    }
    launch = "import sys; from bids_sgimme.cli.tools import main; sys.exit(main())"
    for command, table in tables.items():
        write_tsv(folder / "large.tsv", table.drop(columns="true_class"))
        paths = [folder / "large.tsv", folder / command]
        used = run_process([sys.executable, "-c", launch, command, *paths, "--nprocs", "1"])
        print(f"sgimme {command}, 100,000 rows: {used.cpu_seconds:.0f} s, {used.peak_gib:.2f} GiB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (profiles, growth, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--starts", type=int, default=1000, help="of each profile model")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        for name in arguments.only:
            parts[name](Path(scratch), arguments.starts)
