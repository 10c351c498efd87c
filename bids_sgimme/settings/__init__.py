"""Every setting, defined once. Flags, TOML keys and the options page follow from these.

A name that two sections share has one flag, which sets both. In TOML each keeps its own value.
"""

from dataclasses import dataclass

from bids_sgimme.settings.comparison import Comparison
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.settings.ergodicity import Ergodicity
from bids_sgimme.settings.gimme import Gimme, Resampling, Simulation
from bids_sgimme.settings.mixtures import Growth, Profiles
from bids_sgimme.settings.plan import Planning
from bids_sgimme.settings.running import Execution, Workflow
from bids_sgimme.settings.signals import Extraction, People, Regions, Selection
from bids_sgimme.settings.tables import Tables
from bids_sgimme.settings.tasks import Tasks


@dataclass(frozen=True)
class Settings:
    """All settings of a run. Field names are the TOML tables."""

    selection: Selection = Selection()
    regions: Regions = Regions()
    extraction: Extraction = Extraction()
    eeg: Eeg = Eeg()
    tables: Tables = Tables()
    people: People = People()
    tasks: Tasks = Tasks()
    gimme: Gimme = Gimme()
    resampling: Resampling = Resampling()
    comparison: Comparison = Comparison()
    ergodicity: Ergodicity = Ergodicity()
    profiles: Profiles = Profiles()
    growth: Growth = Growth()
    planning: Planning = Planning()
    simulation: Simulation = Simulation()
    execution: Execution = Execution()
    workflow: Workflow = Workflow()

    def removes_responses(self) -> bool:
        """Say whether to take the responses to events out of the series. R's gimme does not."""
        return self.tasks.remove_responses and not self.gimme.as_published

    def screens_spikes(self) -> bool:
        """Say whether to censor spikes. The analyses share a study, so either can say no.

        The response to modelled events puts many regions far out at once, and is no spike.
        """
        wanted = all(s.censor_spikes and not s.as_published for s in (self.gimme, self.ergodicity))
        return wanted and not self.gimme.convolve


#: The sections that each command takes.
COMMAND_SECTIONS = {
    "app": (
        *("selection", "regions", "extraction", "eeg", "people", "tasks"),
        *(
            "gimme",
            "resampling",
            "comparison",
            "ergodicity",
            "profiles",
            "growth",
            "execution",
            "workflow",
        ),
    ),
    "fit": (
        "tables",
        "regions",
        "people",
        "tasks",
        "gimme",
        "resampling",
        "comparison",
        "execution",
    ),
    "ergodicity": (
        "tables",
        "regions",
        "people",
        "tasks",
        "ergodicity",
        "gimme",
        "resampling",
        "comparison",
        "execution",
    ),
    "profiles": ("profiles", "execution"),
    "growth": ("growth", "execution"),
    "plan": ("planning", "execution"),
    "simulate": ("simulation", "execution"),
    "demo": ("execution",),
    "compile": (),
}
