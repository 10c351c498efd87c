"""The state of one person's model, and of many people's stacked."""

from typing import NamedTuple

from bids_sgimme.core.compiled import Codes, Floats, Ints, helper, kernel

# Why a path is free; ABSENT paths are fixed at zero and are the search's candidates.
ABSENT, FORCED, GROUP, SUBGROUP, INDIVIDUAL = range(5)
# A path that is held at a value other than zero.
FIXED = 5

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


@kernel
def set_paths(stack: Model, people: Ints, cells: Ints, level: int) -> None:
    """Give one path of each person a level; ABSENT removes it. Cells count along the rows."""
    _, p, width = stack.level.shape
    for at, k in enumerate(people):
        target, column = divmod(cells[at], width)
        if (stack.level[k, target, column] == ABSENT) != (level == ABSENT):
            stack.theta[k, target, column] = 0.0
            # A cycle that loses a path may fall apart, so all of its rows are due.
            for row in range(p):
                if stack.component[k, row] == stack.component[k, target]:
                    stack.state[k, row] = STALE
        stack.level[k, target, column] = level
