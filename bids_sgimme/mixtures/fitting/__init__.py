"""Maximum likelihood for any family of mixtures: many starts, standard errors, the bootstrap."""
