"""How far to trust the subgroups and the paths. These methods are ours, not the paper's."""
