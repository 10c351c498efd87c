"""How much of a simulation's planted networks S-GIMME found."""
