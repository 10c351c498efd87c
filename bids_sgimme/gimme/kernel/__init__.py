"""Compiled maximum-likelihood fit of one person's unified SEM.

Notation, as in ``docs/methods.md``. There are p modelled variables and D columns: first
the p current values, then the predetermined ones (the p lagged values). Row i of ``theta``
holds the paths into variable i, so ``theta[:, :p]`` is A and the rest is Φ. No formula
assumes that D is 2p, so exogenous variables or further lags are more columns.
"""
