"""Our own search, which continues from the published one."""
