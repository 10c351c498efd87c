"""What each output is called and means. Sidecars and the outputs page are written from this."""

from dataclasses import dataclass, field

#: Columns that mean the same in every table.
COLUMNS = {
    "participant_id": "The person; n/a where a row concerns everyone.",
    "source": "The region that the path comes from.",
    "target": "The region that the path leads to.",
    "lag": "0 for a contemporaneous path; k for a path from k time points before.",
    "region": "The region; n/a where a row concerns all regions.",
    "subgroup": "The subgroup's number; n/a if the person's group model did not converge.",
}

#: The headings that all analyses share. Any other is the column's name, in words.
HEADINGS = {
    "participant_id": "Person",
    "source": "From",
    "target": "To",
    "first": "Between",
    "second": "And",
    "n": "People",
    "n_people": "People",
    "ci_low": "CI from",
    "ci_high": "CI to",
    "se": "SE",
    "sd": "SD",
    **{name: name for name in ("p", "q", "r", "d", "t", "z", "df")},
    **{name: name.upper() for name in ("aic", "bic", "icc", "rmsea", "srmr", "nnfi", "cfi")},
}

ORIENTATION = "Rows are targets and columns are sources: cell (i, j) is the path from j to i."


@dataclass(frozen=True)
class Glossary:
    """The outputs of one analysis."""

    analysis: str
    tables: dict[str, str]  #: name → description
    columns: dict[str, str]  #: name → description
    #: Name → end of the file's name, for each matrix, and for a table if not ``<name>.tsv``.
    endings: dict[str, str] = field(default_factory=dict)
    #: Name, without its lag → description of a matrix.
    matrices: dict[str, str] = field(default_factory=dict)
    #: Column → its heading in the report, where ``HEADINGS`` and its name will not do.
    headings: dict[str, str] = field(default_factory=dict)

    def ending(self, name: str) -> str:
        """Return what follows the entities in a file's name."""
        return self.endings.get(name, f"{name}.tsv")

    def describe(self, column: str) -> str:
        """Return what a column means."""
        return self.columns.get(column) or COLUMNS[column]

    def headed(self, *columns: str, **own: str) -> dict[str, str]:
        """Return columns with their headings, for a table of the report.

        ``own`` heads a column otherwise, or adds one that only this table has.
        """
        known = HEADINGS | self.headings
        usual = {name: known.get(name) or name.replace("_", " ").capitalize() for name in columns}
        return usual | own
