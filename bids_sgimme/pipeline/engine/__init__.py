"""Running stages and extractions with nipype: graphs, plugins, folders and memory."""
