"""One EM step of each family of mixtures, compiled, for many starts at once.

Parameters are an array of start × class × entry; what classes share is repeated in each.
Every kernel fills the log-likelihood at the parameters (NaN where a class has collapsed), the
parameters after one step, and the score. People come in blocks, which stay in the cache and
let the inner loops vectorise. ``offsets`` (class × person) are added to the log weights, and
``posteriors`` (class × person) are filled; either may have no columns.
"""
