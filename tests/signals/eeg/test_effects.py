"""An option that can have no effect is refused, in every command."""

from dataclasses import fields

import numpy as np
import pytest

from bids_sgimme.cli import app, tools
from bids_sgimme.core.errors import ExitCode, UsageError
from bids_sgimme.io.config import SECTIONS, as_toml, build_settings, read_config
from bids_sgimme.settings import COMMAND_SECTIONS, Settings
from bids_sgimme.settings.effects import NEEDS, Invocation, check_effects
from tests.signals.eeg.simulation import simulate_eeg, write_recording


@pytest.fixture(scope="module")
def cleaned(tmp_path_factory):
    root = tmp_path_factory.mktemp("cleaned")
    write_recording(root, "sub-01_task-rest_desc-clean", simulate_eeg(5, np.random.default_rng(0)))
    return root


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--eeg-series none --group-column diagnosis", "--group-column has no effect with --eeg-s"),
        ("--eeg-series none --adjust age", "--adjust has no effect without --test"),
        ("--outcomes iq", "without --indicators"),
        ("--max-trajectories 2", "without --follow"),
        ("--eeg-high-pass 1", "taken as cleaned already"),
        ("--eeg-clean yes --no-eeg-ica --eeg-ica-threshold 0.5", "with --no-eeg-ica"),
        ("--min-time 30", "--eeg-min-time"),
        ("--atlas power2011", "without fMRI"),
    ],
)
def test_the_app_refuses_before_it_writes(cleaned, tmp_path, capsys, flags, cause):
    assert (
        app.main([str(cleaned), str(tmp_path / "out"), "group", *flags.split()]) == ExitCode.USAGE
    )
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "words",
    [
        "fit IN OUT --response-length 20",
        "fit IN OUT --no-subgroups --subgroup-method louvain",
        "ergodicity IN OUT --permutations 99",
        "profiles IN OUT --sensitivity-means 0 1",
        "growth IN OUT --class-draws 5",
        "simulate OUT --n-subgroups 1 --unequal",
        "slurm IN OUT --outcomes iq",
    ],
)
def test_every_other_command_refuses(cleaned, tmp_path, capsys, words):
    places = {"IN": str(cleaned), "OUT": str(tmp_path / "out")}
    assert tools.main([places.get(word, word) for word in words.split()]) == ExitCode.USAGE
    assert "has no effect" in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags",
    [
        {"eeg_series": "none", "ergodicity": False, "resamples": 0, "fd_thresh": 0.0},
        {"eeg_series": "none", "test": ("task",), "adjust": ("age",), "alpha": 0.01},
        {"outcomes": ("iq",), "follow": ("alpha_peak",)},
        {"ergodicity": False, "alpha": 0.01, "site_column": "centre", "as_published": True},
    ],
)
def test_what_is_off_already_or_counts_in_one_section_passes(flags, caplog):
    check_effects(Invocation("app", build_settings(flags), fmri=False), flags)
    assert not caplog.records


def test_flags_of_extraction_need_images_and_spheres(tmp_path, capsys):
    path = tmp_path / "series/sub-01/func/sub-01_task-rest_atlas-A_timeseries.tsv"
    path.parent.mkdir(parents=True)
    path.write_text("A\tB\n1\t2\n2\t1\n")
    words = [str(tmp_path / "series"), str(tmp_path / "out"), "participant", "--global-signal"]
    assert app.main(words) == ExitCode.USAGE
    assert "another pipeline" in capsys.readouterr().err
    flags = {"radius": 8.0}
    check_effects(Invocation("app", build_settings(flags)), flags)
    with pytest.raises(UsageError, match="lists coordinates"):
        check_effects(Invocation("app", build_settings(flags), spheres=False), flags)


def test_saved_settings_load_whatever_the_data(tmp_path, caplog):
    (tmp_path / "saved.toml").write_text(as_toml(Settings(), COMMAND_SECTIONS["app"]))
    saved = read_config(tmp_path / "saved.toml")
    check_effects(Invocation("app", build_settings({}, saved), eeg=False), ())
    assert not caplog.records
    saved["eeg"]["eeg_min_time"] = 60.0
    check_effects(Invocation("app", build_settings({}, saved), eeg=False), ())
    assert "eeg_min_time has no effect" in caplog.text


def test_every_need_names_settings_that_exist():
    known = {f"{title}.{s.name}" for title, section in SECTIONS.items() for s in fields(section)}
    for need in NEEDS:
        assert set(need.settings.split()) <= known | set(SECTIONS)
        assert set(need.except_for.split()) <= {name.partition(".")[2] for name in known}
