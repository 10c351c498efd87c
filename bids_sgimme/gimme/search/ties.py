"""The choice between paths whose modification indices are equal."""

from dataclasses import dataclass, field

#: Values within this share of each other differ by rounding alone, and the first is taken.
ROUNDING = 1e-6


@dataclass
class Ties:
    """Takes a search through each combination of its ties, one combination a pass."""

    tolerance: float
    #: For each tie met so far, the choice and the number of options.
    trail: list[list[int]] = field(default_factory=list)
    met: int = 0

    def choose(self, options: int) -> int:
        """Return which of the tied paths this pass takes."""
        if options < 2:
            return 0
        if self.met == len(self.trail):
            self.trail.append([0, options])
        self.met += 1
        return min(self.trail[self.met - 1][0], options - 1)

    def advance(self) -> bool:
        """Prepare the next pass; say whether there is one."""
        del self.trail[self.met :]
        self.met = 0
        while self.trail and self.trail[-1][0] + 1 == self.trail[-1][1]:
            self.trail.pop()
        if self.trail:
            self.trail[-1][0] += 1
        return bool(self.trail)
