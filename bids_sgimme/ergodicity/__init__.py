"""Does the group's network describe its members? Dynamic networks, two tests and clusters."""
