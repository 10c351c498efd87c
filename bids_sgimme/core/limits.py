"""The largest inputs that are accepted. Past them, memory or time would run out."""

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason

MAX_REGIONS = 500
MAX_PEOPLE = 50_000
MAX_TIME_POINTS = 1_000_000
#: Each person takes about 300 bytes times the square of the number of regions.
MAX_PEOPLE_TIMES_REGIONS_SQUARED = 200_000_000
#: In one volume: a whole head at 0.5 mm has about 70 million.
MAX_VOXELS = 200_000_000
MAX_TABLE_BYTES = 500_000_000


def check_people(n_people: int) -> None:
    """Refuse too many people, before any of their files is read."""
    if n_people > MAX_PEOPLE:
        raise DataError(
            f"The limit is {MAX_PEOPLE:,} people, and the data have {n_people:,}. Analyse fewer "
            "at a time.",
            Reason("too many people"),
        )


def check_size(n_people: int, n_regions: int) -> None:
    """Refuse a sample that is too small or too large to model."""
    if not 2 <= n_regions <= MAX_REGIONS:
        raise DataError(
            f"A network needs 2 to {MAX_REGIONS} regions, and the data have {n_regions}. Choose "
            "regions with --regions, and check that regions are in columns and time in rows.",
            Reason("too few or too many variables"),
        )
    most = min(MAX_PEOPLE, MAX_PEOPLE_TIMES_REGIONS_SQUARED // n_regions**2)
    if n_people > most:
        raise DataError(
            f"With {n_regions} regions the limit is {most:,} people, and the data have "
            f"{n_people:,}. Analyse fewer people or fewer regions.",
            Reason("too many people for so many variables"),
        )
