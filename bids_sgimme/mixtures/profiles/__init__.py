"""Latent profile analysis: classes of people with like scores on continuous indicators."""
