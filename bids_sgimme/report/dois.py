"""The DOI of each work in ``references``, by the way it is cited."""

DOIS: dict[str, str] = {}
