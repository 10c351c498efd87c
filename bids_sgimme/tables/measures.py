"""Find the columns that the user names, among a dataset's tables and our own results.

A name is ``[SOURCE:]COLUMN[@SESSION]``, and may hold ``*`` and ``?``.
"""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd

from bids_sgimme.core.checks.codes import undeclared_code
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.series import session_key
from bids_sgimme.core.spellings import merge_spellings
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.tables.ids import check_ids, match_ids
from bids_sgimme.tables.names import find_column
from bids_sgimme.tables.numbers import code_message, trusts_values
from bids_sgimme.tables.phenotypes import read_records, with_levels

logger = logging.getLogger(__name__)

_SESSION_COLUMNS = ("session_id", "session")
_LEVELS = ["participant_id", "session"]
#: By kind: the analysis and the table, and what its source has after the study's entities.
#: Connections are the strengths, since pooling would draw a person to each session's mean.
_RESULTS = {
    "eeg": ("eeg", "power", ""),
    "paths": ("gimme", "weights", ""),
    "connections": ("gimme", "strengths", "_strengths"),
    "measures": ("gimme", "measures", "_measures"),
}


def matches(name: str, pattern: str) -> bool:
    """Say whether a name fits a pattern, in any case. Brackets stand for themselves."""
    return fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]"))


@dataclass(frozen=True)
class Measure:
    """A column, indexed by person and session."""

    kind: str  #: participants, sessions, phenotype, eeg, paths, connections or measures
    source: str  #: the file's stem, or the study's entities
    name: str
    values: "pd.Series"
    levels: dict[float, str] | None = None  #: the labels of its codes, from a BIDS sidecar
    fault: str | None = None  #: a cell that looks like an undeclared missing code

    def fits(self, pattern: str) -> bool:
        """Say whether a pattern without a session names this column."""
        names = [self.name]
        if self.kind == "connections" and " -- " in self.name:  # which has no direction
            ends = self.name.split(" -- ")
            names = [sign.join(own) for sign in (" -- ", "--") for own in (ends, ends[::-1])]
        if ":" in pattern:
            names += [f"{place}:{name}" for place in (self.kind, self.source) for name in names]
        return any(matches(name, pattern) for name in names)

    def checked(self) -> "pd.Series":
        """Return the values that exist, one for each person and session."""
        if self.fault:
            raise DataError(self.fault, Reason("a column that is needed has a wrong cell"))
        values = merge_spellings(self.values.dropna())
        if values.index.has_duplicates:
            person, session = values.index[values.index.duplicated()][0]
            raise DataError(
                f"{self.source}: {person} has repeated rows{f' for {session}' if session else ''}. "
                "Keep one row per person and session_id.",
                Reason("a person has repeated rows in a table of phenotypes"),
            )
        return values


def _by_session(table: pd.DataFrame) -> pd.DataFrame:
    at = find_column(list(table.columns), _SESSION_COLUMNS)
    labels = [""] * len(table) if at is None else table.pop(table.columns[at]).map(session_key)
    return table.set_axis(pd.MultiIndex.from_arrays([table.index, labels], names=_LEVELS))


def _phenotypes(path: Path, id_column: str | None, missing: Collection[str]) -> pd.DataFrame:
    return _by_session(read_records(path, id_column=id_column, missing_values=missing))


def _pooled_faults(
    table: pd.DataFrame, paths: list[Path], missing: Collection[str]
) -> dict[str, str]:
    """Find undeclared codes in everyone's sessions. One person's are too few to judge."""
    files, faults = {path.parent.name: path for path in paths}, {}
    for name, column in table.select_dtypes("number").items():
        if (
            not trusts_values(missing)
            and (code := undeclared_code(column.to_numpy(float))) is not None
        ):
            person, session = (column == code).idxmax()
            faults[name] = code_message(f"{files[person]}, {session}, column {name}", code)
    return faults


def _sessions(folders: Sequence[Path], missing: Collection[str]) -> Iterator[pd.DataFrame]:
    """Read the sessions tables of the first folder that has any."""
    for folder in folders:
        if paths := sorted(folder.glob("sub-*/sub-*_sessions.tsv")):
            tables = [read_records(p, _SESSION_COLUMNS, missing_values=missing) for p in paths]
            table = pd.concat(tables, keys=[path.parent.name for path in paths], names=_LEVELS)
            faults = _pooled_faults(table, paths, missing)
            table.attrs = {"faults": faults, "levels": tables[0].attrs["levels"]}
            yield _by_session(table.reset_index("session"))
            return
        if (folder / "sessions.tsv").exists():
            yield _phenotypes(folder / "sessions.tsv", None, missing)
            return


def study_of(saved: Saved) -> tuple[str, str]:
    """Return a result's entities without the session, and its session."""
    parts = Path(saved.stem).name.split("_")
    session = next((part for part in parts if part.startswith("ses-")), "")
    return "_".join(part for part in parts if part != session), session_key(session)


def _path_weights(saved: Saved) -> pd.DataFrame:
    table = saved.table("weights")
    lags = table["lag"].map(lambda lag: f"_lag{lag}" if lag else "")
    table["path"] = table["source"] + "->" + table["target"] + lags
    wide = table.pivot(index="participant_id", columns="path", values="beta_std")
    return wide[table["path"].unique()]


def _results(out: Path) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Read our own results on each person, with each study's sessions in one table."""
    found: dict[tuple[str, str], list[pd.DataFrame]] = {}
    for kind, (analysis, name, ending) in _RESULTS.items():
        for saved in Saved.find(out, analysis):
            if saved.has(name):
                source, session = study_of(saved)
                table = (
                    _path_weights(saved)
                    if kind == "paths"
                    else saved.table(name).set_index("participant_id")
                )
                index = pd.MultiIndex.from_product([table.index, [session]], names=_LEVELS)
                found.setdefault((kind, source + ending), []).append(table.set_axis(index))
    for (kind, source), tables in found.items():
        yield kind, source, pd.concat(tables)


class Catalogue:
    """Every column that an analysis of the dataset can use."""

    def __init__(
        self, tables: Iterable[tuple[str, str, pd.DataFrame]], only: Sequence[str]
    ) -> None:
        """Take kind, source and table. Ids are spelt as in the earliest table that has them."""
        self.measures: list[Measure] = []
        known: dict[str, None] = {}
        renamed = []
        self._strangers: dict[str, str] = {}
        for kind, source, table in tables:
            theirs = table.index.unique("participant_id")
            check_ids(theirs, source)
            ours = {name: own for own, name in match_ids(list(known), list(theirs)).items()}
            if known and len(theirs) and not ours and kind in ("participants", "phenotype"):
                self._strangers[source] = (
                    f"{source} lists none of the dataset's people: it has {theirs[0]} where "
                    f"they are like {next(iter(known))}. Make its ids match."
                )
            renamed.append((kind, source, table.rename(index=ours, level="participant_id")))
            known |= dict.fromkeys(name for name in theirs if name not in ours)
        self.people = sorted(set(match_ids(list(only), list(known)).values()) if only else known)
        for kind, source, table in renamed:
            kept = table[table.index.isin(self.people, level="participant_id")]
            levels, faults = (table.attrs.get(key, {}) for key in ("levels", "faults"))
            kept.attrs = {}
            self.measures += [
                Measure(kind, source, str(n), kept[n], levels.get(n), faults.get(n))
                for n in kept.columns
            ]
        self._counts = Counter(measure.name for measure in self.measures)

    def label(self, measure: Measure) -> str:
        """Return the shortest name that tells a column from the others."""
        unique = self._counts[measure.name] == 1 or measure.kind == "participants"
        return measure.name if unique else f"{measure.source}:{measure.name}"

    def find(self, pattern: str, flag: str, prefer: str = "participants") -> list[Measure]:
        """Return the columns that fit. Of several with one plain name, take the kind ``prefer``."""
        found = [measure for measure in self.measures if measure.name == pattern]
        found = found or [measure for measure in self.measures if measure.fits(pattern)]
        if not found:
            by_source: dict[str, list[str]] = {}
            for measure in self.measures:
                by_source.setdefault(f"{measure.kind} {measure.source}", []).append(measure.name)
            known = "; ".join(
                f"{' '.join(dict.fromkeys(source.split()))}: {', '.join(names[:12])}"
                + (", ..." if len(names) > 12 else "")
                for source, names in by_source.items()
            )
            raise UsageError(
                f"--{flag} {pattern} names no column. There are: {known or 'none'}.",
                Reason("an option names a column that no table has"),
            )
        if len(found) > 1 and not re.search(r"[*?]", pattern):
            preferred = [measure for measure in found if measure.kind == prefer]
            if len(preferred) != 1:
                choices = " or ".join(f"{measure.source}:{measure.name}" for measure in found)
                raise UsageError(
                    f"--{flag} {pattern} is in several tables. Write {choices}.",
                    Reason("a column is in several tables, and none was chosen"),
                )
            return preferred
        return found

    def _at(self, measure: Measure, session: str) -> Iterator[tuple[str, "pd.Series"]]:
        """Return a column's values by person, at each session that fits."""
        if measure.source in self._strangers:
            raise DataError(
                self._strangers[measure.source],
                Reason("a table lists none of the dataset's people"),
            )
        values, label = measure.checked(), self.label(measure)
        sessions = sorted(values.index.unique("session"))
        by_person = values.droplevel("session")
        if session in ("", "*") and not by_person.index.has_duplicates:
            yield label, by_person
            return
        chosen = [name for name in sessions if session and matches(name, session_key(session))]
        if not chosen:
            raise UsageError(
                f"{label} has values at {', '.join(filter(None, sessions)) or 'no session'}. "
                f"Choose one of them, as in {label}@{sessions[0] if sessions else ''}.",
                Reason("a column has values at several sessions, and none was chosen"),
            )
        for name in chosen:
            yield f"{label}@{name}", values.xs(name, level="session")

    def by_visit(self, name: str, flag: str) -> "pd.Series | None":
        """Return one column by person and session, or None if nothing has that name.

        ``hamd@baseline`` is that session's value, for all of a person's visits.
        """
        plain, _, session = (name, "", "") if name in self._counts else name.partition("@")
        if not any(measure.fits(plain) for measure in self.measures):
            return None
        found = self.find(plain, flag)
        if len(found) > 1 or "*" in session:
            raise UsageError(
                f"--{flag} {name} fits several columns. Name one of them.",
                Reason("a name fits several columns"),
            )
        if not session:
            return with_levels(found[0].checked(), found[0].levels)
        ((_, values),) = self._at(found[0], session)
        return pd.concat({"": with_levels(values, found[0].levels)}).swaplevel()

    def by_person(self, patterns: Sequence[str], flag: str) -> pd.DataFrame:
        """Return a row per person, and a column for everything that the patterns name."""
        columns: dict[str, pd.Series] = {}
        for pattern in patterns:
            name, _, session = pattern.rpartition("@")
            if not name or pattern in self._counts:
                name, session = pattern, ""
            for measure in self.find(name, flag):
                # Indicators stay numbers, even where a sidecar labels each rating.
                levels = measure.levels if flag in ("outcomes", "covariates") else None
                columns |= {n: with_levels(own, levels) for n, own in self._at(measure, session)}
        return pd.DataFrame(
            columns, index=pd.Index(self.people, name="participant_id", dtype="str")
        )


def _instrument_files(folders: Sequence[Path]) -> dict[str, Path]:
    files = {p.stem: p for f in reversed(folders) for p in f.glob("phenotype/[!.]*.tsv")}
    return dict(sorted(files.items()))


def instrument_catalogue(
    folders: Sequence[Path], id_column: str | None, missing: Collection[str], with_folder: bool
) -> Catalogue:
    """Gather the sessions' tables and, if asked, ``phenotype/``. A faulty one is passed over."""
    tables = []
    with _passing_over():
        tables += [("sessions", "sessions", table) for table in _sessions(folders, missing)]
    for name, path in _instrument_files(folders).items() if with_folder else ():
        with _passing_over():
            tables.append(("phenotype", name, _phenotypes(path, id_column, missing)))
    return Catalogue(tables, ())


@contextmanager
def _passing_over() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        logger.warning("%s Until then its columns are not used.", error)


def dataset_catalogue(
    folders: Sequence[Path],
    participants: Path | None,
    out: Path,
    only: Sequence[str],
    id_column: str | None,
    missing_values: Collection[str] = (),
) -> Catalogue:
    """Gather the phenotypes in ``folders``, the likeliest first, and the results in ``out``."""
    tables = list(_results(out))
    tables += [("sessions", "sessions", table) for table in _sessions(folders, missing_values)]
    named = [("participants", "participants", participants)] if participants else []
    named += [("phenotype", name, path) for name, path in _instrument_files(folders).items()]
    tables += [(kind, n, _phenotypes(path, id_column, missing_values)) for kind, n, path in named]
    return Catalogue(tables, only)
