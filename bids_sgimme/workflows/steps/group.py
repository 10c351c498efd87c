"""The group level of every command: run the analyses apart, then publish all or nothing."""

import logging
import re
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.core.workers import SERIAL, Progress, Workers
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.derivatives import SUMMARIES, Saved, record_failure
from bids_sgimme.io.files import copy_file, read_json, write_json
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.signals.base import DatasetJob, Job, StudyJob, announce
from bids_sgimme.study.analysis import Analysis, AnyAnalysis, Inputs, J
from bids_sgimme.study.participants import ENTRY, participants
from bids_sgimme.study.run import STUDY
from bids_sgimme.workflows.steps.pages import report_bundle
from bids_sgimme.workflows.steps.registry import STUDY_ANALYSES

logger = logging.getLogger(__name__)

#: In the output folder: the results of runs that are under way, or that did not finish.
PENDING = ".pending"


def jobs_of(
    analysis: AnyAnalysis, dataset: DatasetJob, studies: Sequence[StudyJob]
) -> Sequence[Job]:
    """Return what an analysis runs on: each study, or the dataset that holds them all."""
    if analysis.name in STUDY_ANALYSES:
        return studies
    return [replace(dataset, studies=tuple(studies))]


def _bundle(saved: Saved, fingerprint: str = "") -> Bundle:
    return Bundle.of(saved.root, saved.record, saved.summary["Files"], fingerprint)


def _names_any(saved: Saved, people: Collection[str]) -> bool:
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, people))})(?![^\W_])".encode())
    files = (saved.root / name for name in (saved.record, *saved.summary["Outputs"].values()))
    return any(pattern.search(file.read_bytes()) for file in files if file.is_file())


@dataclass(frozen=True)
class GroupLevel:
    """One run's results. Until they are published, the output folder stays as it was.

    All that it knows lies in ``folder``, so each analysis may run in another process.
    """

    output: OutputFolder
    folder: Path
    command: str

    @classmethod
    def pending(cls, output: OutputFolder, command: str) -> Self:
        """Keep the results where the next run finds them if this one is interrupted."""
        return cls(output, output.root / PENDING / output.run, command)

    def summaries(self, analysis: AnyAnalysis, job: Job | None = None) -> list[Saved]:
        """Return what an analysis has written, errors included; of a study, only that study's."""
        found = Saved.find(self.folder, analysis.name, failed=True)
        return [s for s in found if not isinstance(job, StudyJob) or s.stem == job.stem]

    def exit_code(self) -> int:
        """Return the exit code that the failures call for."""
        found = Saved.find(self.folder, failed=True)
        return max((saved.summary.get("ExitCode", 0) for saved in found), default=0)

    def _take_over(self, bundle: Bundle, **changes: object) -> Bundle:
        """Count a result that exists among this run's, with these changes to its summary."""
        for name in bundle.files:
            needed = name.startswith("group/") or bundle.root != self.output.root
            if needed and name != bundle.record and (bundle.root / name).is_file():
                copy_file(bundle.root / name, self.folder / name)
        summary = read_json(bundle.root / bundle.record)
        changes = {key: value for key, value in changes.items() if key in summary}
        write_json(self.folder / bundle.record, summary | changes)
        files = bundle.files | Bundle.of(self.folder, bundle.record, []).files
        return replace(bundle, root=self.folder, files=files)

    def keep_published(self, but: str) -> None:
        """Count all published results, but those of one analysis, among this run's."""
        for saved in Saved.find(self.output.root, failed=True):
            if saved.analysis != but:
                bundle = Bundle.read(saved.root, saved.record) or _bundle(saved)
                self._take_over(bundle).write_manifest()

    def _reuse(self, fingerprint: str) -> bool:
        """Take over whole results of the same inputs, published or left by an unfinished run."""
        for root in (self.output.root, *sorted((self.output.root / PENDING).glob("*"))):
            same = [b for b in Bundle.find(root, SUMMARIES) if b.fingerprint == fingerprint]
            if same and all(bundle.is_whole() for bundle in same):
                for bundle in same:
                    self._take_over(bundle, Current=True, Command=self.command).write_manifest()
                return True
        return False

    def run(self, analysis: Analysis[J, Inputs], job: J, inputs: Inputs, workers: Workers) -> None:
        """Run an analysis, unless its results are there already."""
        fingerprint = analysis.fingerprint(job, inputs)
        if self._reuse(fingerprint):
            if analysis is not STUDY:
                logger.info("%s: the %s results are up to date.", job.title, analysis.name)
            return
        analysis.execute(replace(job, out=self.folder), inputs, workers)
        for saved in self.summaries(analysis, job):
            _bundle(saved, fingerprint).write_manifest()

    def fail(self, analysis: AnyAnalysis, stem: str, error: SgimmeError) -> None:
        """Record why an analysis has no results."""
        logger.error("%s, %s: %s", Path(stem).name, analysis.name, error)
        steps = [participants(ENTRY, [], dict(error.left_out))] if error.left_out else []
        record_failure(self.folder, stem, analysis.name, error, Participants=steps)

    def attempt(self, analysis: AnyAnalysis, job: Job, workers: Workers) -> None:
        """Run an analysis, or record what in its input prevents that."""
        job = replace(job, out=self.folder, shares=self.output.shares)
        try:
            self.run(analysis, job, analysis.gather(job), workers)
        except SgimmeError as error:
            self.fail(analysis, job.stem, error)

    def gather(
        self, studies: Mapping[str, Callable[[], StudyJob]], analyses: Sequence[AnyAnalysis]
    ) -> list[StudyJob]:
        """Gather each study, by stem; check that the analyses fit it, and record who is in it."""
        jobs = []
        for stem, gather in studies.items():
            try:
                jobs.append(job := gather())
            except SgimmeError as error:
                self.fail(STUDY, stem, error)
                continue
            announce(job.study.exclusions)
            for analysis in analyses:
                if analysis.check_study and analysis.wanted(job.settings):
                    analysis.check_study(job)
            self.attempt(STUDY, job, SERIAL)
        return jobs

    def _would_lose(self, earlier: list[Saved]) -> bool:
        """Say whether something failed that has finished results in the output folder."""
        finished = {s.record for s in earlier if s.summary["Current"] and "Error" not in s.summary}
        failed = {s.record for s in Saved.find(self.folder, failed=True) if "Error" in s.summary}
        return bool(finished & failed or (finished and not Saved.find(self.folder)))

    def publish(
        self,
        page: str,
        replaces: Callable[[str], bool],
        processes: int,
        progress: Progress,
        *,
        set_aside: bool = False,
        removed: Collection[str] = (),
    ) -> bool:
        """Put the results and their report in the output folder; say whether that was done.

        Earlier results are withdrawn if this run wrote their stem, if ``replaces`` names it, or if
        a file of that stem names one of the people who were ``removed`` from the input. The others
        stay in the report, unless they are to be ``set_aside``.
        """
        root, earlier = self.output.root, Saved.sound(self.output.root)
        if self._would_lose(earlier):
            logger.error(
                "The finished results and the report in %s stay as they were. Mend the cause and "
                "run again, or choose another output folder.",
                root,
            )
            return False
        if not (own := Saved.find(self.folder, failed=True)):
            return False
        bundles = {s.record: Bundle.read(s.root, s.record) or _bundle(s) for s in own}
        stems, withdrawn, hidden = {saved.stem for saved in own}, [], set()
        stems |= {saved.stem for saved in earlier if removed and _names_any(saved, removed)}
        for saved in [saved for saved in earlier if saved.record not in bundles]:
            if saved.stem in stems or replaces(saved.stem) or "Error" in saved.summary:
                withdrawn.append(saved.record)
                continue
            current = saved.summary["Current"]
            if current and set_aside:
                hidden.add(Path(saved.stem).name)
            bundle = Bundle.read(saved.root, saved.record) or _bundle(saved)
            bundles[saved.record] = self._take_over(bundle, Current=current and not set_aside)
        report = report_bundle(self.folder, self.folder, page, True, processes, progress)
        self.output.publish([*bundles.values(), report], withdrawn, keep=bool(hidden))
        if hidden:
            logger.warning(
                "%s also holds tables of earlier runs (%s). They are in none of this run's "
                "analyses; the report that showed them is kept in %s.",
                root / "group",
                ", ".join(sorted(hidden)),
                self.output.previous,
            )
        shutil.rmtree(root / PENDING, ignore_errors=True)
        logger.info("The report is %s", root / page)
        return True
