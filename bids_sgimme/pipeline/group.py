"""The group level of every command: run the analyses apart, then publish all or nothing."""

import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.core.workers import Progress, available_cpus, workers
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.derivatives import SUMMARIES, Saved, record_failure
from bids_sgimme.io.files import copy_file, read_json, write_json
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.pipeline.pages import report_bundle
from bids_sgimme.pipeline.registry import DATASET_ANALYSES, STUDY_ANALYSES
from bids_sgimme.signals.base import DatasetJob, StudyJob, announce
from bids_sgimme.study.analysis import Analysis, AnyAnalysis, Inputs, J
from bids_sgimme.study.run import STUDY

logger = logging.getLogger(__name__)

#: In the output folder: the results of runs that are under way, or that did not finish.
PENDING = ".pending"


class Runner(Protocol):
    """Runs an analysis, here or through nipype."""

    def __call__(self, analysis: Analysis[J, Inputs], job: J, inputs: Inputs, /) -> None:
        """Run it on the inputs that it gathered."""


def in_this_process(progress: Progress) -> Runner:
    """Return a runner that needs no workflow engine."""

    def run(analysis: Analysis[J, Inputs], job: J, inputs: Inputs) -> None:
        with workers(job.settings.execution.nprocs or available_cpus(), progress) as pool:
            analysis.execute(job, inputs, pool)

    return run


def _bundle(saved: Saved, fingerprint: str) -> Bundle:
    return Bundle.of(saved.root, saved.record, saved.summary["Files"], fingerprint)


@dataclass
class GroupLevel:
    """One run's results. Until they are published, the output folder stays as it was."""

    output: OutputFolder
    runner: Runner
    analyses: Sequence[AnyAnalysis]  #: those that this command runs
    command: str
    processes: int = 1  #: that may draw the report
    exit_code: int = 0
    _bundles: dict[str, Bundle] = field(default_factory=dict)
    _stems: set[str] = field(default_factory=set)  #: those analysed, with or without a result

    @property
    def folder(self) -> Path:
        """Where this run's results are written."""
        return self.output.root / PENDING / self.output.run

    def _seal(self, fingerprint: str = "") -> None:
        """Record the results that were just written, so that a later run can take them up."""
        for saved in Saved.find(self.folder, failed=True):
            if saved.record not in self._bundles:
                self._bundles[saved.record] = _bundle(saved, fingerprint)
                self._bundles[saved.record].write_manifest()

    def _take_over(self, bundle: Bundle, **changes: object) -> None:
        """Count a result that exists among this run's, with these changes to its summary."""
        for name in bundle.files:
            needed = name.startswith("group/") or bundle.root != self.output.root
            if needed and (bundle.root / name).is_file():
                copy_file(bundle.root / name, self.folder / name)
        summary = read_json(self.folder / bundle.record)
        changes = {key: value for key, value in changes.items() if key in summary}
        write_json(self.folder / bundle.record, summary | changes)
        files = bundle.files | Bundle.of(self.folder, bundle.record, []).files
        self._bundles[bundle.record] = replace(bundle, root=self.folder, files=files)

    def _reuse(self, fingerprint: str) -> bool:
        """Take over whole results of the same inputs, published or left by an unfinished run."""
        for root in (self.output.root, *sorted(self.folder.parent.glob("*"))):
            same = [b for b in Bundle.find(root, SUMMARIES) if b.fingerprint == fingerprint]
            if same and all(bundle.is_whole() for bundle in same):
                for bundle in same:
                    self._take_over(bundle, Current=True, Command=self.command)
                return True
        return False

    def run(self, analysis: Analysis[J, Inputs], job: J, inputs: Inputs) -> None:
        """Run an analysis, unless its results are there already."""
        self._seal()
        self._stems.add(job.stem)
        fingerprint = analysis.fingerprint(job, inputs)
        if self._reuse(fingerprint):
            if analysis is not STUDY:
                logger.info("%s: the %s results are up to date.", job.title, analysis.name)
            return
        self.runner(analysis, replace(job, out=self.folder), inputs)
        self._seal(fingerprint)

    def fail(self, analysis: AnyAnalysis, stem: str, error: SgimmeError) -> None:
        """Record why an analysis has no results. The others go on."""
        logger.error("%s, %s: %s", Path(stem).name, analysis.name, error)
        record_failure(self.folder, stem, analysis.name, error)
        self.exit_code = error.exit_code

    def _attempt(self, analyses: Sequence[AnyAnalysis], job: StudyJob | DatasetJob) -> None:
        job = replace(job, out=self.folder)
        for analysis in analyses:
            try:
                if analysis in self.analyses and analysis.wanted(job.settings):
                    self.run(analysis, job, analysis.gather(job))
            except SgimmeError as error:
                self.fail(analysis, job.stem, error)

    def analyse(self, dataset: DatasetJob, studies: Mapping[str, Callable[[], StudyJob]]) -> None:
        """Gather and analyse each study, by stem, and then the dataset."""
        jobs = []
        for stem, gather in studies.items():
            try:
                jobs.append(replace(gather(), shares=self.output.shares))
            except SgimmeError as error:
                self.fail(STUDY, stem, error)
                continue
            self.exit_code = announce(jobs[-1].study.exclusions) or self.exit_code
            for analysis in self.analyses:
                if analysis.check_study and analysis.wanted(jobs[-1].settings):
                    analysis.check_study(jobs[-1])
            self._attempt(STUDY_ANALYSES, jobs[-1])
        self._attempt(DATASET_ANALYSES, replace(dataset, studies=tuple(jobs)))

    def _would_lose(self, earlier: list[Saved]) -> bool:
        """Say whether something failed that has finished results in the output folder."""
        finished = {s.record for s in earlier if s.summary["Current"] and "Error" not in s.summary}
        failed = {s.record for s in Saved.find(self.folder, failed=True) if "Error" in s.summary}
        return bool(finished & failed or (finished and not Saved.find(self.folder)))

    def _sort_out(
        self, earlier: list[Saved], replaces: Callable[[str], bool] | None
    ) -> tuple[list[str], list[str]]:
        """Take over the earlier results that stay; name those that go, and those set aside."""
        stems = self._stems | {saved.stem for saved in Saved.find(self.folder, failed=True)}
        withdrawn, set_aside = [], []
        for saved in (saved for saved in earlier if saved.record not in self._bundles):
            replaced = saved.stem in stems or (replaces is not None and replaces(saved.stem))
            if replaced or "Error" in saved.summary:
                withdrawn.append(saved.record)
                continue
            if saved.summary["Current"] and replaces is None:
                set_aside.append(Path(saved.stem).name)
            bundle = Bundle.read(saved.root, saved.record) or _bundle(saved, "")
            self._take_over(bundle, Current=saved.summary["Current"] and replaces is not None)
        return withdrawn, set_aside

    def publish(self, page: str, replaces: Callable[[str], bool] | None = None) -> bool:
        """Put the results and their report in the output folder; say whether that was done.

        Results of stems that this run did not write are set aside. If ``replaces`` is given,
        those that it names are withdrawn, and the rest stay in the report.
        """
        self._seal()
        root, earlier = self.output.root, Saved.sound(self.output.root)
        if self._would_lose(earlier):
            logger.error(
                "The finished results and the report in %s stay as they were. Mend the cause and "
                "run again, or choose another output folder.",
                root,
            )
            return False
        if not self._bundles:
            return False
        withdrawn, set_aside = self._sort_out(earlier, replaces)
        report = report_bundle(self.folder, self.folder, page, processes=self.processes)
        self.output.publish([*self._bundles.values(), report], withdrawn, keep=bool(set_aside))
        if set_aside:
            logger.warning(
                "%s also holds tables of earlier runs (%s). They are in none of this run's "
                "analyses; the report that showed them is kept in %s.",
                root / "group",
                ", ".join(sorted(set(set_aside))),
                self.output.previous,
            )
        shutil.rmtree(root / PENDING, ignore_errors=True)
        logger.info("The report is %s", root / page)
        return True
