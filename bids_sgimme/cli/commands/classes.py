"""``sgimme profiles`` and ``sgimme growth``."""

from pathlib import Path

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.workers import Progress, silent
from bids_sgimme.io.files import require_file
from bids_sgimme.pipeline.group import GroupLevel, in_this_process
from bids_sgimme.pipeline.registry import analyses_of
from bids_sgimme.pipeline.start import open_output, save_settings
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import TableJob


def analyse_table(
    table: Path,
    out: Path,
    settings: Settings,
    command: str = "",
    progress: Progress = silent,
    *,
    name: str,
    stem: str,
) -> int:
    """Check the table before anything is written, then run the subcommand ``name`` on it."""
    (analysis,) = analyses_of(name)
    job = TableJob(
        table=require_file(table),
        out=out,
        settings=settings,
        command=command,
        stem=stem,
        title=table.name,
    )
    try:
        inputs = analysis.gather(job)
        with open_output(out, table) as output:
            save_settings(output.logs, settings, name)
            group = GroupLevel(output, in_this_process(progress), [analysis], command)
            group.run(analysis, job, inputs)
            group.publish("report.html", replaces=stem.__eq__)
    except DataError as error:
        named = str(error).startswith((str(table), table.name))
        raise (error if named else DataError(f"{table}: {error}")) from None
    return 0
