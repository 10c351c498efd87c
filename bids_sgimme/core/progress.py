"""Progress on the terminal, or as occasional lines in a log file."""

import sys
import time
from typing import Any, Self

from tqdm import tqdm

#: The seconds between two lines in a log file, and the longest that short steps go unseen.
INTERVAL = 5.0


class ProgressBars:
    """Shows one bar at a time, and only once there has been something to wait for."""

    def __init__(self, delay: float = 1) -> None:
        self._delay = delay  #: the seconds after which a step is shown
        self._step: str | None = None
        self._bar: Any = None
        self._last_shown = time.monotonic()

    def __call__(self, step: str, done: int, total: int | None) -> None:
        """Advance ``step``, ending the previous one."""
        now, overdue = time.monotonic(), False
        if step != self._step or done < self._bar.n:
            self.close()
            interval = 0.2 if sys.stderr.isatty() else INTERVAL
            overdue = now > self._last_shown + INTERVAL
            delay, self._step = 0 if overdue else self._delay, step
            self._bar = tqdm(desc=step, total=total, delay=delay, mininterval=interval, unit="")
        if self._bar.update(done - self._bar.n) or overdue:
            self._last_shown = now
        if done == total:
            self.close()

    def close(self) -> None:
        """End the present bar."""
        if self._bar is not None:
            self._bar.close()
        self._step = self._bar = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()
