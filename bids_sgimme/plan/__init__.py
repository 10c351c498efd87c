"""How many people the next study needs, planned from a finished run as its pilot."""
