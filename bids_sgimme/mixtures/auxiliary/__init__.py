"""Outcomes and covariates of latent classes, allowing for misclassification."""
