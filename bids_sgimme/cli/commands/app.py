"""The BIDS App: check the call, open the output folder, and run the workflow."""

from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path

from bids_sgimme.cli.commands.compilation import compiling_beside
from bids_sgimme.io.files import remove_partial_files
from bids_sgimme.settings import Settings
from bids_sgimme.signals.fmri.plan import FMRI
from bids_sgimme.workflows.app import run_app_wf
from bids_sgimme.workflows.plugins import read_plugin
from bids_sgimme.workflows.steps.call import Call, people_of, plan_app
from bids_sgimme.workflows.steps.registry import analyses_of
from bids_sgimme.workflows.steps.start import open_output, save_settings
from bids_sgimme.workflows.workdir import working_folder


def run_app(
    bids_dir: Path,
    out: Path,
    level: str,
    settings: Settings,
    command: str = "",
    *,
    flags: Collection[str] = (),
) -> int:
    """Run the participant or the group level, and return the exit code."""
    plugin = read_plugin(settings.workflow.use_plugin)
    dataset, plans = plan_app(bids_dir, out, level, settings, command, flags=flags)
    alone = level == "group" and not settings.workflow.part()
    with open_output(dataset.out, dataset.root, alone=alone) as output:
        own_logs = [output.root / person / "log" / output.run for person in people_of(plans)]
        logs = [output.logs] if level == "group" else own_logs
        for folder in logs:
            save_settings(folder, settings, "app")
        started = logs[0].stat().st_mtime  # by the file system's clock, maybe another machine's
        names, bold = [analysis.name for analysis in analyses_of("app")], [*plans] == [FMRI.name]
        compiles = level == "group" and not plugin.submits
        with (
            working_folder(settings.workflow, output.logs if plugin.submits else None) as work,
            compiling_beside(settings, names, bold) if compiles else nullcontext(),
        ):
            call = Call(dataset, level, output.run, work, *plugin.limits(settings))
            with call.planned(plans):
                code = run_app_wf(call, plugin)
        if alone:
            remove_partial_files(output.root, started)
    return code
