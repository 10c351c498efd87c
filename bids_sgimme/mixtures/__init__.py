"""Latent profiles and trajectories, and how their classes relate to other variables.

``analysis`` is the one driver: it fits every model, chooses one, and relates its classes to other
variables. ``profiles/`` and ``growth/`` each supply a model, an estimator and their own chapters.
``fitting/`` and ``kernel/`` maximise the likelihood, ``existence/`` tests for gaps between classes,
and ``auxiliary/`` handles outcomes and covariates. ``run``, ``report``, ``methods`` and ``plots``
turn all this into the commands' files and pages.
"""
