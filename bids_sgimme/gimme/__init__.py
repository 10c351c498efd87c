"""S-GIMME: group, subgroup and individual paths of a unified structural equation model."""
