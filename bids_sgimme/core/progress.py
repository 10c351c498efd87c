"""Progress on the terminal, or as occasional lines in a log file."""

import sys
from typing import Any, Self

from tqdm import tqdm


class ProgressBars:
    """Shows one bar at a time, and only for a step that lasts long enough to wait for."""

    def __init__(self, delay: float = 1) -> None:
        self._delay = delay  #: the seconds after which a step is shown
        self._step: str | None = None
        self._bar: Any = None

    def __call__(self, step: str, done: int, total: int | None) -> None:
        """Advance ``step``, ending the previous one."""
        if step != self._step or done < self._bar.n:
            self.close()
            interval = 0.2 if sys.stderr.isatty() else 5
            self._step = step
            self._bar = tqdm(
                desc=step, total=total, delay=self._delay, mininterval=interval, unit=""
            )
        self._bar.update(done - self._bar.n)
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
