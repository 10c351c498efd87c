"""Growth mixtures: latent classes of trajectories."""
