"""Running the nipype workflows: plugins, working folders and memory."""
