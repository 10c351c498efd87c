"""The nipype interface. It loads a pickled call from the working folder and makes it."""

import logging
import pickle
from contextlib import chdir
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
from bids_sgimme.io.files import replacing
from bids_sgimme.progress import ProgressBars
from bids_sgimme.workers import available_cpus, workers

# nipype narrates every node on standard output, in worker processes too.
logging.getLogger("nipype").handlers = [logging.NullHandler()]
logging.getLogger("nipype").propagate = False


def save(path: Path, content: object) -> str:
    """Pickle something for a node, and return the file's name."""
    with replacing(path) as file:
        pickle.dump(content, file, pickle.HIGHEST_PROTOCOL)
    return str(path)


def _load(name: str) -> Any:
    with Path(name).open("rb") as file:
        return pickle.load(file)


class _Inputs(BaseInterfaceInputSpec):
    job = File(exists=True, mandatory=True, desc="the pickled job")
    folder = traits.Str(mandatory=True, desc="where the user is, for the paths in the settings")
    stage = traits.Any(desc="the function that advances a group job")
    state = traits.Any(desc="the previous step's pickled state, or its error")
    keep = traits.Str(desc="where to pickle this step's state, if another step follows")


class _Outputs(TraitedSpec):
    state = traits.Any(desc="this step's pickled state, or an error that the user can mend")


class _Step(SimpleInterface):
    """Hands on an interruption, or an error that the user can mend. nipype would bury either."""

    input_spec = _Inputs
    output_spec = _Outputs
    # nipype's cache misses changed code and content; the derivatives say what is current.
    _always_run = True

    def _run_interface(self, runtime: Any) -> Any:
        state, keep = self.inputs.state, self.inputs.keep
        if not isinstance(state, BaseException):
            try:
                with chdir(self.inputs.folder):
                    state = self.step(_load(self.inputs.job), _load(state) if state else None)
                state = save(Path(keep), state) if keep else "done"
            except (SgimmeError, OSError, KeyboardInterrupt) as error:
                state = error
            except MemoryError:
                state = SgimmeError("Memory ran out. Give the job more, or lower --nprocs.")
        self._results["state"] = state
        return runtime

    def step(self, job: Any, state: Any) -> Any:
        """Do the work, and return the state for the next step."""
        raise NotImplementedError


class Extract(_Step):
    """Extract one recording into the derivatives."""

    def step(self, job: Any, state: None) -> None:
        """Run the task."""
        job.run()


class Analyse(_Step):
    """Run one stage of an analysis, with threads."""

    def step(self, job: Any, state: Any) -> Any:
        """Call the stage."""
        n_jobs = job.settings.execution.nprocs or available_cpus()
        with ProgressBars() as progress, workers(n_jobs, progress) as pool:
            return self.inputs.stage(job, state, pool)
