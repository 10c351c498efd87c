import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def reference(shared):
    """Find a folder among R's outputs."""
    return lambda name: shared / "reference/gimme" / name


@pytest.fixture(scope="session")
def people(reference):
    """Read the first people of a folder of reference inputs."""

    def read(name, count=None):
        folder = reference(f"inputs/{name}")
        paths = sorted(folder.glob("sub-*.tsv"))[:count]
        return {path.stem: pd.read_csv(path, sep="\t") for path in paths}

    return read


@pytest.fixture(scope="session")
def draw():
    """Simulate people who share the paths {(source, target, lag): weight} among A, B, C, ..."""

    def simulate(paths, count=8, length=300, p=4, seed=0, ar=0.4, psi=None):
        rng, names = np.random.default_rng(seed), list("ABCDEFGH"[:p])
        theta = np.zeros((4, p, p))
        theta[1] = ar * np.eye(p)
        for (source, target, lag), weight in paths.items():
            theta[lag, names.index(target), names.index(source)] = weight
        effects = np.linalg.inv(np.eye(p) - theta[0])
        y = rng.multivariate_normal(
            np.zeros(p), np.eye(p) if psi is None else psi, (length + 50, count)
        )
        for t in range(3, len(y)):
            y[t] = (y[t] + sum(y[t - lag] @ theta[lag].T for lag in (1, 2, 3))) @ effects.T
        return {f"s{k:02}": pd.DataFrame(y[50:, k], columns=names) for k in range(count)}

    return simulate


@pytest.fixture(scope="session")
def crossing():
    """Return a model's (source, target, lag) between different variables, at some or any level."""

    def paths(model, level=None):
        table = model.paths_.query("source != target")
        table = table if level is None else table[table["level"] == level]
        return set(zip(table["source"], table["target"], table["lag"], strict=True))

    return paths
