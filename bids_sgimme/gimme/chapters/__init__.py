"""The parts of S-GIMME's report."""
