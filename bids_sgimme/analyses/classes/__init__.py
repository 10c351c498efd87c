"""What the analyses of latent profiles and of trajectories share."""
