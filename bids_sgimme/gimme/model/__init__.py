"""The hierarchical model of the group, its subgroups and each person."""
