"""Failures that a user can mend, each with the exit code that BIDS Apps give it."""

from enum import IntEnum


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
    """Its message names the file or person, the cause and the remedy."""

    exit_code = ExitCode.FAILURE
    #: If it ends a whole study: that study's people, each with why they were not analysed.
    left_out: tuple[tuple[str, str], ...] = ()


class UsageError(SgimmeError, ValueError):
    """A setting is invalid, or leaves a choice open."""

    exit_code = ExitCode.USAGE


class DataError(SgimmeError, ValueError):
    """The data cannot be read or analysed."""

    exit_code = ExitCode.BAD_DATA


class MissingInputError(SgimmeError):
    """A file or folder that is needed does not exist."""

    exit_code = ExitCode.MISSING_INPUT


class NoMatchError(SgimmeError):
    """The filters or the file pattern select nothing."""

    exit_code = ExitCode.NO_MATCH


class OutputError(SgimmeError):
    """The output cannot be written where it was asked for."""

    exit_code = ExitCode.CANNOT_CREATE
