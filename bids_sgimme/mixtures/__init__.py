"""Kinds of people: latent profiles, trajectories, and how classes relate to other variables."""
