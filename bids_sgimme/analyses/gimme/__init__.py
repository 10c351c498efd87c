"""S-GIMME: each person's directed network, and subgroups of people."""
