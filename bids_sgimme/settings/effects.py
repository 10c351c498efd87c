"""What each setting needs in order to have an effect. One that cannot have any is refused."""

import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, fields

from bids_sgimme.core.errors import UsageError
from bids_sgimme.settings import COMMAND_SECTIONS, Settings

logger = logging.getLogger(__name__)

#: Whoever turns off what is off already gets what they asked for.
_OFF = (False, 0, "no", "none")


@dataclass(frozen=True)
class Invocation:
    """A command with its settings, and what its input holds. What is not known counts as there."""

    command: str
    settings: Settings
    fmri: bool = True
    images: bool = True  #: False if the fMRI is time series that another pipeline extracted
    spheres: bool = True  #: False if images are read with an atlas that is no list of coordinates
    eeg: bool = True
    raw_eeg: bool = True  #: whether any recording is to be cleaned

    @property
    def networks(self) -> bool:
        """Whether there are time series to model."""
        return self.fmri or (self.eeg and self.settings.eeg.eeg_series != "none")


@dataclass(frozen=True)
class Need:
    """A condition without which some settings do nothing."""

    settings: str  #: ``section.name`` or a whole ``section``, separated by spaces
    is_met: Callable[[Invocation, Settings], object]
    cause: str  #: completes "--flag has no effect ..."
    except_for: str = ""

    def covers(self, section: str, name: str) -> bool:
        """Say whether this setting has this need."""
        listed = not {section, f"{section}.{name}"}.isdisjoint(self.settings.split())
        return listed and name not in self.except_for.split()


def _in(section: str, names: str) -> str:
    return " ".join(f"{section}.{name}" for name in names.split())


_ICA = "eeg_ica_remove eeg_ica_threshold eeg_components"
_CLEANING = (
    "eeg_sampling_rate eeg_high_pass eeg_low_pass eeg_line_frequency eeg_reference eeg_save_cleaned"
)
_CLUSTERING = "subgroup_method subgroup_features similarity similarity_threshold"
_NO_SERIES = "with --eeg-series none and no fMRI, since there are no time series to model"

#: Of a setting's needs that are not met, the first is named.
NEEDS = (
    Need("eeg", lambda _, s: not s.eeg.eeg_skip, "with --eeg-skip", except_for="eeg_skip"),
    Need("eeg", lambda call, _: call.eeg, "without EEG, and none was found", except_for="eeg_skip"),
    Need(
        _in("eeg", f"{_CLEANING} {_ICA}"),
        lambda call, s: call.raw_eeg and s.eeg.eeg_clean != "no",
        "on EEG that is taken as cleaned already (see --eeg-clean)",
    ),
    Need(_in("eeg", _ICA), lambda _, s: s.eeg.eeg_ica, "with --no-eeg-ica"),
    Need(
        "eeg.eeg_series_window", lambda _, s: s.eeg.eeg_series != "none", "with --eeg-series none"
    ),
    Need("people.min_time", lambda call, _: call.fmri, "on EEG, which has --eeg-min-time"),
    Need(
        "extraction regions people.pool_trs people.max_mean_fd "
        + _in("selection", "space separate_trs fmriprep_dir"),
        lambda call, _: call.fmri,
        "without fMRI, and none was found",
        except_for="max_missing",
    ),
    Need(
        _in("extraction", "radius denoise_strategy global_signal compare_denoising"),
        lambda call, _: call.images,
        "on time series that another pipeline has extracted and denoised",
    ),
    Need("extraction.radius", lambda call, _: call.spheres, "unless the atlas lists coordinates"),
    Need(
        "tasks gimme resampling ergodicity regions comparison.apply_from workflow.resampling_part",
        lambda call, _: call.networks,
        _NO_SERIES,
        except_for="alpha",
    ),
    Need(
        "comparison gimme.alpha ergodicity.alpha",
        lambda call, s: call.networks or s.comparison.test,
        "without --test, since there are no networks to screen",
    ),
    Need(
        "comparison.permutations",
        lambda _, s: s.comparison.test or s.comparison.apply_from or s.tasks.modulation,
        "without --test, --modulation or --apply-from",
    ),
    Need(
        "resampling " + _in("gimme", f"{_CLUSTERING} search stop group_cutoff subgroup_cutoff"),
        lambda _, s: not s.comparison.apply_from,
        "with --apply-from, which makes no new search",
    ),
    Need("ergodicity", lambda _, s: s.ergodicity.ergodicity, "with --no-ergodicity"),
    Need("gimme.response_length", lambda _, s: s.gimme.convolve, "without --convolve"),
    Need(
        _in("gimme", "latent_estimator latent_scores latent_scaling"),
        lambda _, s: s.gimme.latent,
        "without --latent",
    ),
    Need(
        _in("gimme", "group_cutoff group_correction direction_cutoff"),
        lambda _, s: s.gimme.scope == "group",
        "unless --scope is group",
    ),
    Need(
        _in("gimme", f"{_CLUSTERING} subgroup_cutoff"),
        lambda _, s: s.gimme.finds_subgroups,
        "with --no-subgroups, or unless --scope is group",
    ),
    Need(
        _in("gimme", _CLUSTERING),
        lambda _, s: not s.gimme.confirmatory,
        "when the subgroups are given",
    ),
    Need(
        "profiles",
        lambda call, s: call.command != "app" or s.profiles.indicators,
        "without --indicators, which name what to find profiles in",
        except_for="id_column missing_values",
    ),
    Need(
        "growth",
        lambda call, s: call.command != "app" or s.growth.follow,
        "without --follow, which names what to follow over time",
        except_for="id_column missing_values",
    ),
    Need(
        "profiles.sensitivity_means", lambda _, s: s.profiles.fixed_means, "without --fixed-means"
    ),
    Need(
        "profiles.class_draws",  # The app also relates EEG to the classes, unasked.
        lambda call, s: call.command == "app" or s.profiles.outcomes or s.profiles.covariates,
        "without --outcomes or --covariates",
    ),
    Need(
        "growth.class_draws",
        lambda call, s: call.command == "app" or s.growth.outcomes or s.growth.covariates,
        "without --outcomes or --covariates",
    ),
    Need(
        _in("simulation", "unequal opposed_paths"),
        lambda _, s: s.simulation.n_subgroups > 1,
        "with one subgroup",
    ),
    Need(
        "workflow.clean_workdir",
        lambda _, s: s.workflow.work_dir or s.workflow.use_plugin,
        "without --work-dir",
    ),
)


def _without_effect(call: Invocation) -> Iterator[tuple[str, str]]:
    """Yield each changed setting that does nothing in any section that has it, and the cause."""
    causes: dict[str, list[str | None]] = {}
    unmet = [need for need in NEEDS if not need.is_met(call, call.settings)]
    for title in COMMAND_SECTIONS[call.command]:
        section = getattr(call.settings, title)
        for setting in fields(section):
            value = getattr(section, setting.name)
            if value != setting.default and value not in _OFF:
                found = (need.cause for need in unmet if need.covers(title, setting.name))
                causes.setdefault(setting.name, []).append(next(found, None))
    for name, own in causes.items():
        if all(own):
            yield name, ", or ".join(dict.fromkeys(map(str, own)))


def check_effects(call: Invocation, flags: Collection[str]) -> None:
    """Refuse the ``flags`` that can have no effect, and warn of other such settings.

    A file of settings is meant to serve other data too, and flags may turn parts of it off.
    """
    refused = []
    for name, cause in _without_effect(call):
        if name in flags:
            refused.append(f"--{name.replace('_', '-')} has no effect {cause}.")
        else:
            logger.warning("The setting %s has no effect %s.", name, cause)
    if refused:
        raise UsageError(" ".join([*refused, f"Leave {'them' if refused[1:] else 'it'} out."]))
