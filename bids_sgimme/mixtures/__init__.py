"""Latent profiles and trajectories, and how their classes relate to other variables."""
