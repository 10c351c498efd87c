"""Failures that a user can mend, each with the exit code that BIDS Apps give it."""

from enum import IntEnum

from bids_sgimme.core.reasons import Reason


class ExitCode(IntEnum):
    """Exit codes of the BIDS execution specification (BEP027)."""

    FAILURE = 1
    UNKNOWN_LEVEL = 17
    NO_MATCH = 18
    USAGE = 64
    BAD_DATA = 65
    MISSING_INPUT = 66
    CANNOT_CREATE = 73
    IO_ERROR = 74


class SgimmeError(Exception):
    """Its message names the file or person, the cause and the remedy.

    The message goes to the terminal and the logs, so it may quote the input. The report and the
    derivatives get only ``reason``: the one given, or the message if that is a ``Reason``, or else
    that of the class.
    """

    exit_code = ExitCode.FAILURE
    reason = Reason("the analysis failed")
    #: If it ends a whole study: that study's people, each with why they were not analysed.
    left_out: tuple[tuple[str, str], ...] = ()

    def __init__(self, message: str, reason: Reason | None = None) -> None:
        super().__init__(message)
        self.reason = reason or (message if isinstance(message, Reason) else self.reason)


class UsageError(SgimmeError, ValueError):
    """A setting is invalid, or leaves a choice open."""

    exit_code = ExitCode.USAGE
    reason = Reason("the options do not fit the data, or leave a choice open")


class OptionError(UsageError):
    """Its message quotes only options and the names of analysed variables, so it may be shared."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Reason.saved(UsageError.reason, message))


class DataError(SgimmeError, ValueError):
    """The data cannot be read or analysed."""

    exit_code = ExitCode.BAD_DATA
    reason = Reason("the data cannot be read or analysed")


class MissingInputError(SgimmeError):
    """A file or folder that is needed does not exist."""

    exit_code = ExitCode.MISSING_INPUT
    reason = Reason("a file that is needed is missing")


class NoMatchError(SgimmeError):
    """The filters or the file pattern select nothing."""

    exit_code = ExitCode.NO_MATCH
    reason = Reason("no file matches the selection")


class OutputError(SgimmeError):
    """The output cannot be written where it was asked for."""

    exit_code = ExitCode.CANNOT_CREATE
    reason = Reason("the output cannot be written")
