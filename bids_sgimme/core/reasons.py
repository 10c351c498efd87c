"""Why something failed or was left out, in words that the report and the derivatives may hold.

A message for the terminal may quote any cell or file. The shared files take only a ``Reason``,
which is made of our own words, of counts, and of names that the results show anyway.
"""

from typing import LiteralString, Self

#: Stands for a value that a reason may not hold.
WITHHELD = "(see logs/)"


class Named(str):
    """A name that the results show anyway.

    That is a person's id, a file or variable that is analysed, or what the user gave as an option.
    """


class Reason(str):
    """A text that holds no cell's content, and no name of a file that was not used.

    Joining it with other text gives a plain string, which no longer counts as safe.

    Parameters
    ----------
    cause : str
        A phrase that fits everybody with this fault, such as ``"too little usable data"``. The
        flow of participants counts people by it.
    detail : str, optional
        The sentence on this case, which becomes the text. Without one, the text is the cause.
    **values
        For the fields of both, which must be literals in the syntax of ``str.format``: counts and
        other computed numbers, ``Named`` names, and reasons. Any other text is withheld.

    Examples
    --------
    >>> reason = Reason("too much motion", "Mean FD is {fd:.2f} mm in {run}.", fd=0.71, run="Ann")
    >>> reason.cause, str(reason)
    ('too much motion', 'Mean FD is 0.71 mm in (see logs/).')
    """

    cause: str

    def __new__(
        cls, cause: LiteralString, detail: LiteralString = "", /, **values: "float | Named | Reason"
    ) -> Self:
        """Fill in the values."""
        safe = {name: value if _is_safe(value) else WITHHELD for name, value in values.items()}
        return cls.saved(cause.format(**safe), (detail or cause).format(**safe))

    @classmethod
    def saved(cls, cause: str, text: str) -> Self:
        """Return a reason that was read back from our own outputs."""
        reason = str.__new__(cls, text)
        reason.cause = cause
        return reason

    def __reduce__(self) -> tuple[object, tuple[str, str]]:
        return Reason.saved, (self.cause, str(self))


def _is_safe(value: object) -> bool:
    return isinstance(value, Named | Reason) or hasattr(value, "__float__")


def shared_reason(fault: str | BaseException) -> Reason:
    """Return what the shared files may say of an error or a message."""
    found = getattr(fault, "reason", fault) if isinstance(fault, BaseException) else fault
    if isinstance(found, Reason):
        return found
    if isinstance(fault, OSError):
        return Reason("a file cannot be read or written")
    if isinstance(fault, MemoryError):
        return Reason("memory ran out")
    return Reason("a fault that logs/ describes")
