"""The entry points that Python calls, each for a list of people in a stack."""

import numpy as np

from bids_sgimme.compiled import Flags, Floats, Ints, kernel
from bids_sgimme.gimme.kernel.assess import Scores, assess, scores_of
from bids_sgimme.gimme.kernel.individual import Rules, search_person
from bids_sgimme.gimme.kernel.model import ABSENT, Model, invalidate, person, remove_path


@kernel
def assess_people(stack: Model, scores: Scores, n: Floats, wanted: int, people: Ints) -> None:
    """Bring these people's fits up to date."""
    for k in people:
        assess(person(stack, k), scores_of(scores, k), n[k], wanted)


@kernel
def search_people(
    stack: Model, scores: Scores, n: Floats, rules: Rules, allowed: Flags, people: Ints
) -> None:
    """Run the individual search for these people."""
    for k in people:
        search_person(person(stack, k), scores_of(scores, k), n[k], rules, allowed)


@kernel
def set_path(stack: Model, people: Ints, target: int, column: int, level: int) -> None:
    """Give one path a level for these people; ABSENT removes it."""
    for k in people:
        before = stack.level[k, target, column]
        stack.level[k, target, column] = level
        if level == ABSENT and before != ABSENT:
            remove_path(person(stack, k), target, column)
        elif level != ABSENT and before == ABSENT:
            invalidate(person(stack, k), target)


@kernel
def count_at_least(values: Floats, people: Ints, threshold: float) -> Ints:
    """Count, per path, the people whose value reaches the threshold."""
    _, p, width = values.shape
    counts = np.zeros((p, width), np.int64)
    for k in people:
        for i in range(p):
            for j in range(width):
                counts[i, j] += values[k, i, j] >= threshold
    return counts
