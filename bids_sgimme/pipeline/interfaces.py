"""nipype interfaces. Each loads a pickled job from the working folder and calls one function."""

import logging
import pickle
from pathlib import Path
from typing import Any

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    File,
    SimpleInterface,
    TraitedSpec,
    traits,
)

from bids_sgimme.errors import SgimmeError
from bids_sgimme.gimme.analysis import Analysis
from bids_sgimme.pipeline.job import GroupJob, write_results
from bids_sgimme.progress import ProgressBars
from bids_sgimme.signals.extracted import extract_run
from bids_sgimme.workers import Workers, available_cpus, workers

# nipype narrates every node on standard output, in worker processes too.
logging.getLogger("nipype").handlers = [logging.NullHandler()]


def save(path: Path, content: object) -> str:
    """Pickle something for a node, and return the file's name."""
    path.write_bytes(pickle.dumps(content))
    return str(path)


class _Inputs(BaseInterfaceInputSpec):
    job = File(exists=True, mandatory=True, desc="the pickled job")
    state = traits.Any(desc="the previous step's pickled state, or its error")


class _Outputs(TraitedSpec):
    state = traits.Any(desc="this step's pickled state, or an error that the user can mend")


class _Step(SimpleInterface):
    """Hands an error that the user can mend downstream, where nipype would bury it in a crash."""

    input_spec = _Inputs
    output_spec = _Outputs
    # nipype's cache misses changed code and content; the derivatives say what is current.
    _always_run = True

    def _run_interface(self, runtime: Any) -> Any:
        state = self.inputs.state
        if not isinstance(state, Exception):
            job = pickle.loads(Path(self.inputs.job).read_bytes())
            try:
                state = self.step(job, pickle.loads(Path(state).read_bytes()) if state else None)
                state = save(Path(runtime.cwd) / "state.pickle", state)
            except (SgimmeError, OSError) as error:
                state = error
        self._results["state"] = state
        return runtime

    def step(self, job: Any, state: Any) -> Any:
        """Do the work, and return the state for the next step."""
        raise NotImplementedError


class ExtractRun(_Step):
    """Extract one run's regions into the derivatives."""

    def step(self, job: Any, state: None) -> None:
        """Write the run's series."""
        extract_run(job)


class _GimmeStep(_Step):
    def step(self, job: GroupJob, state: Analysis | None) -> Analysis:
        n_jobs = job.settings.execution.nprocs or available_cpus()
        with ProgressBars() as progress, workers(n_jobs, progress) as pool:
            analysis = state or Analysis(job.study.sample, job.settings.gimme, pool)
            analysis.cohort.workers = pool
            self.stage(job, analysis)
        analysis.cohort.workers = Workers()
        return analysis

    def stage(self, job: GroupJob, analysis: Analysis) -> None:
        """Advance the analysis."""
        raise NotImplementedError


class GroupSearch(_GimmeStep):
    """Find the paths that most people have."""

    def stage(self, job: GroupJob, analysis: Analysis) -> None:
        """Run steps 1 and 2."""
        analysis.search_group()


class Subgrouping(_GimmeStep):
    """Find subgroups of people."""

    def stage(self, job: GroupJob, analysis: Analysis) -> None:
        """Run steps 3 and 4."""
        analysis.find_subgroups()


class IndividualSearch(_GimmeStep):
    """Find the subgroups' and each person's paths, and write the results."""

    def stage(self, job: GroupJob, analysis: Analysis) -> None:
        """Run steps 5 to 8."""
        write_results(job, analysis.finish())
