"""S-GIMME's resampling, in one process or shared out over cluster jobs.

A repeat depends only on its number and the seed, and the tallies are counts, so shares add up
to exactly what one process gives.
"""

import io
import logging
import zipfile
from functools import partial
from pathlib import Path

import numpy as np

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.analysis import Analysis
from bids_sgimme.gimme.evidence import stability
from bids_sgimme.gimme.evidence.stability import Original, Tally
from bids_sgimme.gimme.evidence.summary import Stability
from bids_sgimme.io.files import write_bytes
from bids_sgimme.io.fingerprints import fingerprint
from bids_sgimme.signals.base import StudyJob

logger = logging.getLogger(__name__)

#: The numbers of some repeats, and their tally.
Share = tuple[Ints, Tally]


def _folder(job: StudyJob) -> Path:
    return (job.shares or job.out) / Path(job.stem).name


def _key(job: StudyJob, original: Original, seed: int) -> str:
    """Digest the inputs. The original's own numbers may differ in rounding between machines."""
    found = (original.labels, original.divided)
    return fingerprint(job.study.runs, job.settings.gimme, found, seed)[:32]


def _read(path: Path) -> Share | None:
    try:
        with path.open("rb") as file, np.load(file) as content:
            arrays = dict(content)
    except (zipfile.BadZipFile, ValueError, EOFError):
        logger.warning("%s is damaged, so its resamples are run again.", path)
        return None
    return arrays.pop("repeats"), Tally(**arrays)


def _added(shares: list[Share]) -> Tally:
    order = np.argsort(np.concatenate([repeats for repeats, _ in shares]))
    tallies = [vars(tally) for _, tally in shares]
    counts = tallies[0].keys() - {"jaccard"}
    sums = {name: np.sum([own[name] for own in tallies], axis=0) for name in counts}
    return Tally(**sums, jaccard=np.concatenate([own["jaccard"] for own in tallies])[order])


def _collect(
    job: StudyJob,
    original: Original,
    shape: tuple[int, ...],
    repeats: Ints,
    seed: int,
    workers: Workers,
) -> Tally:
    """Add up the shares that were made from the same inputs, and run the repeats they lack."""
    shares, missing = [], repeats
    paths = sorted(_folder(job).glob("*.npz"))
    key = _key(job, original, seed) if paths else ""
    for path in paths:
        share = _read(path) if path.name.startswith(key) else None
        if share is not None and np.isin(share[0], missing).all():
            shares.append(share)
            missing = np.setdiff1d(missing, share[0])
    if paths:
        done = len(repeats) - len(missing)
        logger.info("%d of %d resamples come from other jobs.", done, len(repeats))
    if len(missing):
        shares.append((missing, stability.resample(original, shape, missing, seed, workers)))
    return _added(shares)


def _save_share(
    job: StudyJob,
    original: Original,
    shape: tuple[int, ...],
    repeats: Ints,
    seed: int,
    workers: Workers,
) -> Tally:
    part, parts = job.settings.workflow.part() or (1, 1)
    own = repeats[part - 1 :: parts]
    path = _folder(job) / f"{_key(job, original, seed)}_{part}-of-{parts}_{len(repeats)}.npz"
    if path.exists() and (share := _read(path)):
        return share[1]
    tally, content = stability.resample(original, shape, own, seed, workers), io.BytesIO()
    np.savez_compressed(content, repeats=own, **vars(tally))
    write_bytes(path, content.getvalue())
    logger.info("%s: %d of %d resamples are saved.", job.title, len(own), len(repeats))
    return tally


def _count(job: StudyJob, analysis: Analysis) -> int:
    count = job.settings.resampling.resamples
    return analysis.default_resamples() if count is None else count


def resampled(job: StudyJob, analysis: Analysis, workers: Workers) -> Stability | None:
    """Return how the results hold up under resampling, if any is wanted."""
    count = _count(job, analysis)
    return analysis.resample(count, workers, partial(_collect, job)) if count else None


def resampling_share(job: StudyJob, analysis: Analysis, workers: Workers) -> None:
    """Run and save the share that ``--resampling-part`` names."""
    count = _count(job, analysis)
    if count >= (job.settings.workflow.part() or (1, 1))[0]:
        analysis.resample(count, workers, partial(_save_share, job))
