"""The tables of each analysis, and the figures of each recording."""
