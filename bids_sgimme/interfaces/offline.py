"""Keep nipype from asking a server for its latest version on our account."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_SWITCH = "NIPYPE_NO_ET"


@contextmanager
def offline() -> Iterator[None]:
    """Turn the check off while nipype is imported or an interface is made, and then restore it."""
    was_set = _SWITCH in os.environ
    os.environ.setdefault(_SWITCH, "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(_SWITCH, None)
