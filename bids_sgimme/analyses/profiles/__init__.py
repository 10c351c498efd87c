"""Latent profiles of phenotypes, EEG measures or path weights."""
