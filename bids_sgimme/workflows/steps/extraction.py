"""Extract recordings side by side, and publish each as soon as it is whole."""

import errno
import hashlib
import logging
import shutil
import traceback
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from bids_sgimme.core.errors import ExitCode, SgimmeError
from bids_sgimme.core.processes import in_processes
from bids_sgimme.core.reasons import Reason, shared_reason
from bids_sgimme.core.workers import Progress
from bids_sgimme.io import serialization
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.report.wording import counted
from bids_sgimme.signals.plan import AnyPlan, ExtractionJob
from bids_sgimme.signals.registry import SIGNALS
from bids_sgimme.workflows.steps.call import Call

logger = logging.getLogger(__name__)

#: Starting a worker process takes about as long as extracting this many small runs.
RUNS_PER_PROCESS = 2
#: Faults of the disk. They are nobody's fault, so nobody is left out for them: the run stops.
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


def _record(recording: ExtractionJob) -> str:
    return recording.record.relative_to(recording.out).as_posix()


def due(recordings: Sequence[ExtractionJob], output: OutputFolder) -> list[ExtractionJob]:
    """Return the recordings whose outputs are missing or out of date."""
    return [own for own in recordings if not output.holds(_record(own), own.fingerprint())]


def _failure_file(call: Call, path: Path) -> Path:
    digest = hashlib.sha256(bytes(path)).hexdigest()[:8]
    return call.work / "failures" / f"{path.name}_{digest}.json"


def record_error(call: Call, path: Path, error: Exception | None) -> None:
    """Write why a recording has no series. Without an ``error``, its process died."""
    if getattr(error, "errno", None) in DISK_FAULTS and error:
        raise error
    if isinstance(error, MemoryError):
        error = SgimmeError(
            Reason("memory ran out", "Memory ran out. Give the job more, or lower --nprocs.")
        )
    elif not isinstance(error, SgimmeError | OSError):
        error = call.crash("extraction", error)
    code = getattr(error, "exit_code", ExitCode.IO_ERROR)
    failure = {"Error": str(error), "Reason": shared_reason(error), "ExitCode": int(code)}
    serialization.save(_failure_file(call, path), failure)


def without_errors(call: Call, recordings: Sequence[ExtractionJob]) -> list[ExtractionJob]:
    """Return the recordings that have not failed in this call."""
    return [own for own in recordings if not _failure_file(call, own.path).exists()]


def errors_of(call: Call, plan: AnyPlan) -> dict[int, Exception]:
    """Return, by position, why recordings were not extracted."""
    kinds = {kind.exit_code: kind for kind in SgimmeError.__subclasses__()[::-1]}
    errors: dict[int, Exception] = {}
    for k, recording in enumerate(plan.recordings):
        if (path := _failure_file(call, recording.path)).exists():
            failure = serialization.load(path)
            kind = kinds.get(failure["ExitCode"], SgimmeError)
            errors[k] = error = kind(failure["Error"], failure["Reason"])
            error.exit_code = ExitCode(failure["ExitCode"])
    return errors


def processes_for(call: Call, recordings: Sequence[ExtractionJob]) -> int:
    """Return how many of these may be extracted at once."""
    worth_starting = sum(recording.is_slow for recording in recordings) // RUNS_PER_PROCESS
    # Idle workers keep their memory.
    fitting = call.memory_gb // max(recording.memory_gb for recording in recordings)
    return max(int(min(call.max_extractions, worth_starting, fitting)), 1)


def _write(folder: Path, recording: ExtractionJob) -> Bundle | Exception:
    """Extract a recording into a folder of its own."""
    try:
        # Taken first, so that an input that changes meanwhile is extracted again next time.
        fingerprint, own = recording.fingerprint(), folder / recording.record.name
        replace(recording, out=own).write()  # type: ignore[type-var]
        return Bundle.of_folder(own, _record(recording), fingerprint)
    except (SgimmeError, OSError, MemoryError) as error:
        return error
    except Exception as error:
        error.add_note(traceback.format_exc())  # which would not reach another process
        return error


def _recordings(call: Call, signal: str, paths: Sequence[Path]) -> list[ExtractionJob]:
    if not call.is_cluster_job:
        wanted = set(paths)
        return [own for own in call.plans[signal].recordings if own.path in wanted]
    (find,) = (own.recording for own in SIGNALS if own.name == signal)
    return [find(path, call.dataset) for path in paths]


def extract(
    call: Call, signal: str, paths: Sequence[Path], folder: Path, progress: Progress
) -> list[Path]:
    """Extract those that are due; return each one's sidecar, or the record of its error."""
    failures = {path: _failure_file(call, path) for path in paths}
    recordings = _recordings(call, signal, paths)
    if waiting := due(without_errors(call, recordings), call.output):
        logger.info("%s to extract.", counted(len(waiting), "recording"))
        count = processes_for(call, waiting)
        with closing(in_processes(partial(_write, folder), waiting, count, lambda _: None)) as each:
            for done, (recording, result) in enumerate(each, 1):
                if isinstance(result, Bundle):
                    call.output.publish_series(result, recording.person)
                    shutil.rmtree(result.root)
                else:
                    record_error(call, recording.path, result)
                progress("Extracting", done, len(waiting))
    sidecars = {recording.path: recording.record for recording in recordings}
    return [failures[path] if failures[path].exists() else sidecars[path] for path in paths]
