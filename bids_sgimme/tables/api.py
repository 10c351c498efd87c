"""``read_series``: the commands' reader, for Python."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.series import Sample
from bids_sgimme.io.config import build_settings, settings_from_options
from bids_sgimme.signals.study import sample_of
from bids_sgimme.tables.diaries import compliance
from bids_sgimme.tables.reading import reading_lines
from bids_sgimme.tables.series import read_tables


@dataclass(frozen=True, repr=False, eq=False)
class TimeSeries(Sample):
    """Everyone's series, as ``read_series`` returns them and every analysis takes them.

    Attributes
    ----------
    ids : list of str
        The people, sorted.
    variables : list of str
        The regions or items.
    runs : list of list of numpy.ndarray
        Each person's runs, of shape (time, variable). Nights and missed prompts are rows of NaN.
    phenotypes : pandas.DataFrame
        A row per person: the columns that never change within one, and ``participants.tsv``.
    visits : pandas.DataFrame
        The phenotypes that change between sessions, indexed by id and session.
    sessions : dict
        By label, the series of each session or phase, as ``compare_conditions`` takes them.
    compliance : pandas.DataFrame
        A diary's prompts and answers.
    reading : list of str
        What each column was taken for, as the commands print it.
    """

    phenotypes: pd.DataFrame = field(default_factory=pd.DataFrame)
    visits: pd.DataFrame = field(default_factory=pd.DataFrame)
    sessions: dict[str, Sample] = field(default_factory=dict)
    compliance: pd.DataFrame = field(default_factory=pd.DataFrame)
    reading: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n".join(self.reading)

    def to_dict(self) -> dict[str, list[pd.DataFrame]]:
        """Return each person's runs as tables.

        Returns
        -------
        dict
            By id, a time × variable table for each run.
        """
        tables = ([pd.DataFrame(run, columns=self.variables) for run in own] for own in self.runs)
        return dict(zip(self.ids, tables, strict=True))


def read_series(source: str | os.PathLike[str] | pd.DataFrame, **options: Any) -> TimeSeries:
    """Read time series as ``sgimme fit`` does, so that no lag crosses a night or a gap.

    Parameters
    ----------
    source : path or pandas.DataFrame
        A folder with a table per person, or one long table with a column of ids.
    **options
        The options of ``sgimme fit`` that concern reading, with underscores: ``id_column``,
        ``day_column``, ``prompt_column``, ``time_column``, ``session_column``, ``regions``,
        ``ignore_columns``, ``missing_values``, ``pattern``, ``participants_file`` and so on. Give
        ``exogenous`` and ``lags`` here too if the model has them.

    Returns
    -------
    TimeSeries
        For ``SGIMME.fit``, ``compare_networks`` and the other analyses.

    Raises
    ------
    ValueError
        If a file cannot be read, or a column's role is in doubt. Nobody is left out here.

    References
    ----------
    Gorgolewski et al. (2016). The brain imaging data structure, a format for organizing and
    describing outputs of neuroimaging experiments. Scientific Data, 3, 160044.

    Examples
    --------
    >>> import pandas as pd
    >>> diary = pd.DataFrame({"id": "p1", "day": [1, 1, 2, 2], "beep": [1, 2, 1, 2]})
    >>> series = read_series(diary.assign(calm=[3, 5, 4, 2], tense=[4, 1, 2, 6]))
    >>> series.runs[0][0][:, 0]
    array([ 3.,  5., nan,  4.,  2.])
    """
    settings = build_settings(settings_from_options(options))
    tables = read_tables(
        source if isinstance(source, pd.DataFrame) else Path(source), settings, as_written=True
    )
    for problem in tables.unread:
        if problem.exit_code:
            raise DataError(f"Cannot read {problem}")

    def sample(session: str | None = None) -> Sample:
        runs = [run for run in tables.runs if session in (None, run.session)]
        return replace(sample_of(runs), night_rows=settings.gimme.lags)

    return TimeSeries(
        **vars(sample()),
        phenotypes=tables.phenotypes.rename_axis("participant_id"),
        visits=tables.visits,
        sessions={s: sample(s) for s in dict.fromkeys(run.session for run in tables.runs) if s},
        compliance=compliance(tables.runs) if tables.is_diary else pd.DataFrame(),
        reading=reading_lines(tables.reading),
    )
