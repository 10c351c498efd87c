"""The state of one person's model, and of many people's stacked."""

from typing import NamedTuple

from bids_sgimme.compiled import Codes, Floats, Ints, helper

# Why a path is free; ABSENT paths are fixed at zero and are the search's candidates.
ABSENT, FORCED, GROUP, SUBGROUP, INDIVIDUAL = range(5)

# Whether a row's estimates belong to its present paths.
STALE, FITTED, FAILED = range(3)


class Model(NamedTuple):
    """Data and estimates. In a stack of people each array has one more leading axis."""

    cov: Floats  #: (D, D) sample correlations of the columns
    level: Codes  #: (p, D) ABSENT, or why the path is free
    theta: Floats  #: (p, D) coefficients
    psi: Floats  #: (p,) residual variances
    loss: Floats  #: (p,) each row's share of F
    component: Ints  #: (p,) strongly connected component at the last fit
    state: Codes  #: (p,) STALE, FITTED or FAILED


@helper
def person(stack: Model, k: int) -> Model:
    """Return a view of one person in a stack."""
    return Model(
        stack.cov[k],
        stack.level[k],
        stack.theta[k],
        stack.psi[k],
        stack.loss[k],
        stack.component[k],
        stack.state[k],
    )


@helper
def invalidate(model: Model, target: int) -> None:
    """Mark a row whose paths changed, and the rows that shared a cycle with it."""
    for row in range(len(model.psi)):
        if model.component[row] == model.component[target]:
            model.state[row] = STALE


@helper
def remove_path(model: Model, target: int, column: int) -> None:
    """Fix a path at zero."""
    model.level[target, column] = ABSENT
    model.theta[target, column] = 0.0
    invalidate(model, target)
