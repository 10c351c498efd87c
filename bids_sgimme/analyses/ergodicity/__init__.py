"""Whether the group's network describes its members."""
