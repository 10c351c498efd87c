"""Cross-tabulation of the subgroups, profiles and trajectory classes."""
