"""What our interfaces share: settings, a cache that notices our code, and errors as outputs."""

from contextlib import chdir
from pathlib import Path
from typing import Any

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    Directory,
    File,
    SimpleInterface,
    TraitedSpec,
    traits,
)

from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.interfaces.offline import offline
from bids_sgimme.io.config import build_settings, read_config, settings_from_options
from bids_sgimme.io.fingerprints import fingerprint
from bids_sgimme.settings import Settings
from bids_sgimme.settings.running import Execution, Workflow


class RunInputs(BaseInterfaceInputSpec):
    """The inputs of every interface."""

    start_dir = Directory(nohash=True, desc="what relative paths in the settings start from")
    raise_errors = traits.Bool(
        True, usedefault=True, desc="if false, a fault of the input becomes the output 'error'"
    )


class SettingsInputs(RunInputs):
    """The inputs of the interfaces that other pipelines embed."""

    options = traits.Dict(
        traits.Str, nohash=True, desc="settings by name, as the flags with underscores"
    )
    config_file = File(exists=True, nohash=True, desc="settings as TOML; options win")
    settings = traits.Instance(Settings, nohash=True, desc="all settings, in place of those two")
    num_threads = traits.Int(nohash=True, desc="threads to use; they do not change the results")

    def resolved(self) -> Settings:
        """Return the settings that these inputs give."""
        if self.settings:
            return self.settings
        saved = read_config(Path(self.config_file)) if self.config_file else {}
        return build_settings(settings_from_options(self.options or {}), saved)

    def dependencies(self) -> object:
        """Return what the outputs depend on, besides the files that are named as inputs."""
        settings = self.resolved()
        seed = Execution(random_seed=settings.execution.random_seed)
        return vars(settings) | {"execution": seed, "workflow": Workflow()}

    def get_hashval(self, hash_method: str | None = None) -> tuple[list[Any], str]:
        """Add our fingerprint to nipype's hash, which misses changed code and indirect inputs."""
        listed, digest = super().get_hashval(hash_method)
        with chdir(self.start_dir):
            own = fingerprint(digest, self.dependencies())
        return [*listed, ("fingerprint", own)], own[:32]


class Outputs(TraitedSpec):
    """The outputs of every interface."""

    out_dir = Directory(exists=True, desc="all the files, laid out as BIDS derivatives")
    error = traits.Instance(BaseException, desc="without raise_errors: why there are no outputs")


def _as_text(output: Any) -> Any:
    """Give paths as nipype takes them."""
    if isinstance(output, list):
        return [_as_text(item) for item in output]
    if isinstance(output, dict):
        return {name: _as_text(item) for name, item in output.items()}
    return str(output) if isinstance(output, Path) else output


class Interface(SimpleInterface):
    """Calls ``produce`` in the folder from which the workflow was built."""

    def __init__(self, **inputs: Any) -> None:
        with offline():
            super().__init__(**{"start_dir": str(Path.cwd())} | inputs)

    def _run_interface(self, runtime: Any) -> Any:
        try:
            with chdir(self.inputs.start_dir):
                outputs = self.produce(Path(runtime.cwd) / "derivatives")
            self._results.update({name: _as_text(value) for name, value in outputs.items()})
        except (SgimmeError, OSError, MemoryError, KeyboardInterrupt) as error:
            if self.inputs.raise_errors:
                raise
            self._results["error"] = error  # nipype would keep only its text
        return runtime

    def produce(self, folder: Path) -> dict[str, Any]:
        """Write the results.

        Parameters
        ----------
        folder : pathlib.Path
            Where to write them, in the node's own folder.

        Returns
        -------
        dict
            The files, by the names of the outputs.
        """
        raise NotImplementedError
